# One kedid on SQLite, which only this machine can reach. docs/operations.md has the steps.
name: kedid

services:
  kedid:
    build:
      context: ..
    command:
      - --credentials=/etc/kedid/credentials.toml
      # The ports are published on loopback alone. Before you widen them, use --tls-cert and --tls-key instead.
      - --plaintext
      - --console-url=http://127.0.0.1:7451
      - --metrics=127.0.0.1:7452
      - --sync-every-commit
    # Providers' keys, KEDI_MODEL, and any other setting as a KEDI_ variable.
    env_file:
      - path: kedid.env
        required: false
    ports:
      - 127.0.0.1:7450:7450
      - 127.0.0.1:7451:7451
    volumes:
      # The folder and not the file, so that the daemon sees a file that an editor has replaced.
      - ./config:/etc/kedid:ro
      - data:/var/lib/kedid
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    mem_limit: 2g
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:7452/readyz')"]
      interval: 10s
    # The drain takes up to 25 s.
    stop_grace_period: 35s
    restart: unless-stopped

volumes:
  data:
