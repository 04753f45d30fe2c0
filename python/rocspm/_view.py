"""The page of 'rocspm view', in a notebook."""

from __future__ import annotations

import html
import os
from urllib.parse import urlsplit

from ._program import Error, Process

# A page must outlive the cell that shows it, even if nobody keeps its View.
_serving: set[View] = set()


class View:
    """A running 'rocspm view'. It serves url until it is closed, or this process ends."""

    def __init__(self, words: list[str], height: int, proxy: str | None) -> None:
        self._height, self._proxy = int(height), proxy
        self._server = Process(["python", "view", str(os.getpid()), "--no-browser", *words], lasting=True)
        _serving.add(self)
        try:
            self.url = self._server.stdout.readline().decode().strip()
        except BaseException:
            self.close()
            raise
        if not self.url:
            _serving.remove(self)
            status, said = self._server.finish()
            raise Error(said.error, status)

    def close(self) -> None:
        if self in _serving:
            _serving.remove(self)
            self._server.finish()

    def __enter__(self) -> View:  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<rocspm.View {self.url}>"

    def _repr_html_(self) -> str:
        address = self.url
        if proxy := self._proxy or _known_proxy():  # The browser is on another host.
            parts = urlsplit(self.url)
            address = proxy.replace("{port}", str(parts.port)).rstrip("/") + parts.path
        address = html.escape(address)
        return (
            f'<iframe src="{address}" title="rocspm" width="100%" height="{self._height}" style="border: 0"></iframe>'
            f'<a href="{address}" target="_blank" rel="noreferrer">Open in a new tab</a>'
        )


def _known_proxy() -> str:
    if prefix := os.environ.get("JUPYTERHUB_SERVICE_PREFIX"):
        return prefix.rstrip("/") + "/proxy/{port}"
    return os.environ.get("VSCODE_PROXY_URI", "").replace("{{port}}", "{port}")
