"""Serve a scan on the loopback address."""

import errno
import secrets
from pathlib import Path

from waitress.server import create_server

from lbp_torch.core.errors import SettingsError
from lbp_torch.report.review.desk import Desk
from lbp_torch.report.review.guard import guarded
from lbp_torch.report.review.routes import make_application

_LOOPBACK, _THREADS, _MAX_BODY_BYTES = "127.0.0.1", 8, 1 << 20


class ReviewServer:
    """It listens once it is made, and answers once it is run. Port 0 is any that is free."""

    def __init__(self, folder: Path, port: int) -> None:
        self.desk, token = Desk(folder), secrets.token_urlsafe(24)
        try:
            self._server = create_server(
                guarded(make_application(self.desk), token),
                host=_LOOPBACK,
                port=port,
                threads=_THREADS,
                max_request_body_size=_MAX_BODY_BYTES,
            )
        except OSError as error:
            self.desk.close()
            cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise SettingsError(
                f"cannot listen on port {port}: {cause}. Give another --port"
            ) from None
        self.port = int(self._server.effective_port)  # type: ignore[union-attr]
        self.address = f"http://{_LOOPBACK}:{self.port}/{token}/index.html"

    def run(self) -> None:
        """Return on Ctrl-C."""
        try:
            self._server.run()
        finally:
            self.desk.close()
