# hmapdev and NapCat. See "In Docker" in docs/guides/owners/run-a-bot.md.
# No token is set here: each program makes its own at its first start.
# Docker's published ports get past a firewall, so keep them on 127.0.0.1.
name: bot

services:
  hmapdev:
    build:
      context: ../..
      dockerfile: examples/docker/Dockerfile
    restart: unless-stopped
    init: true
    # Plugins get time to finish their work.
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports:
      - 127.0.0.1:9876:9876 # the console
    volumes:
      - hmapdev:/home/bot

  napcat:
    image: docker.io/mlikiowa/napcat-docker:latest
    restart: unless-stopped
    environment:
      # It starts as root, and then runs QQ as this user.
      NAPCAT_UID: "1000"
      NAPCAT_GID: "1000"
      # After the first login, the bot's QQ number here saves scanning the code at each start.
      ACCOUNT: ${ACCOUNT:-}
    ports:
      - 127.0.0.1:6099:6099 # its WebUI
    volumes:
      - napcat:/app/napcat/config
      - qq:/app/.config/QQ

volumes:
  hmapdev:
  napcat:
  qq:
