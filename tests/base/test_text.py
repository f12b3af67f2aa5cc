import pytest

from hmapdev.base.errors import HmapError
from hmapdev.base.text import decode_as_saved, decode_text, encode_like

TEXT = "# 依赖\r\nhttpx\r\n"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_a_marked_file_reads_as_a_plain_one_and_goes_back_as_it_came(mark, encoding):
    saved = (mark + TEXT).encode(encoding)
    assert decode_text(saved, "f") == "# 依赖\nhttpx\n"
    assert decode_as_saved(saved, "f") == TEXT
    assert encode_like(TEXT, saved) == saved


def test_a_comment_in_another_encoding_survives_an_edit():
    saved = TEXT.encode("gbk")
    assert encode_like(decode_as_saved(saved, "f") + "a", saved) == saved + b"a"
    with pytest.raises(HmapError, match="f:2: the text is not UTF-8"):
        decode_text(b"\xef\xbb\xbfa\n" + saved, "f")


@pytest.mark.parametrize("decode", [decode_text, decode_as_saved])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_other_encodings_are_named_and_not_guessed(decode, encoding):
    with pytest.raises(HmapError, match="f:1: the text is not UTF-8"):
        decode("secret/\n".encode(encoding), "f")
