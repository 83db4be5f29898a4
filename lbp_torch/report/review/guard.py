"""Who may ask: someone on this machine who holds the token, from the server's own pages."""

import hmac
from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.exceptions import Forbidden
from werkzeug.wrappers import Request, Response

# Any port, since a tunnel may end on another. Any other name could be made to point here.
_HOSTS = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guarded(application: WSGIApplication, token: str) -> WSGIApplication:
    """The token starts every path. A cookie would also go to whatever listens on another port."""

    def respond(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        given, slash, rest = environ.get("PATH_INFO", "").removeprefix("/").partition("/")
        refusal = _refusal(Request(environ, shallow=True))
        if not (refusal or hmac.compare_digest(given.encode(), token.encode())):
            refusal = "Open the address that lbp-torch review printed, with its token."
        if refusal:
            response = Response(Forbidden(refusal).get_body(), 403, mimetype="text/html")
        else:
            inner = environ | {"SCRIPT_NAME": f"/{token}", "PATH_INFO": slash + rest}
            response = Response.from_app(application, inner)
        response.headers.update(_HEADERS)
        return response(environ, start)

    return respond


def _refusal(request: Request) -> str | None:
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    try:
        is_local = urlsplit(f"//{host}").hostname in _HOSTS and "@" not in host
    except ValueError:
        is_local = False
    if not is_local:
        return "This server answers only as 127.0.0.1 or localhost."
    if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
        return "The request did not come from this server's own pages."
    return None
