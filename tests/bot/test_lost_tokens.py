"""An owner who overwrites secrets.json is not locked out of the running bot."""

import json

from tests.plugins import Service
from tests.support import eventually, hmapdev


def test_tokens_that_an_edit_drops_are_made_anew(tmp_path):
    with Service(tmp_path, "--onebot", "127.0.0.1:0") as service:
        (tmp_path / "secrets.json").write_text('{"admin_user_ids": [7]}')
        eventually(lambda: service.log.count("made inbound_token") == 2)
        assert "secrets.json has lost inbound_token" in service.log
        assert service.api.get("/plugins").status_code == 401
        hmapdev("plugins", "list", "--home", tmp_path)
        service.secrets = json.loads((tmp_path / "secrets.json").read_bytes())
        assert service.secrets["admin_user_ids"] == [7]
        with service.client(service.address("OneBot endpoint"), "inbound_token") as client:
            assert client.get("/health").status_code == 200
