"""The `justright` command with small pages and short timeouts, so that a test need not wait a minute for silence."""

from collectors.kube import api_server
from dashboard.cli import main

if __name__ == "__main__":
    api_server.PAGE_SIZE, api_server.READ_SECONDS, api_server.WATCH_SECONDS = 2, 2, 2
    main()
