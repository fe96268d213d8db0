"""The page's files, and the one call that it makes."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Literal, Self

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from models.errors import ModstreamError
from stream.review.desk import Desk, Stale
from stream.review.intake import Intake
from stream.review.store import ReviewStore
from stream.review.view import view
from stream.settings import Settings, first_fault

MAX_REQUEST_BYTES = 4096
MAX_MODERATOR = 200
_FILES = {
    "/": ("index.html", "html"),
    "/page.css": ("page.css", "css"),
    "/page.js": ("page.js", "javascript"),
}
_HEADERS = {
    # Only our own files run, no string may become markup, and no other site may frame the buttons.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Step(BaseModel):
    """What a moderator did. The answer is always what they are to see next."""

    model_config = ConfigDict(strict=True)

    do: Literal["look", "abusive", "fine", "skip", "unskip", "undo"]
    moderator: str = ""
    # The post that was on the page, or whose verdict to undo, so that neither can land on another.
    post: int = Field(0, ge=0, lt=2**63)

    @classmethod
    async def of(cls, request: web.Request) -> Self:
        # No form can send this type, which stops other sites in browsers too old to name them.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="send application/json")
        try:
            return cls.model_validate_json(await request.read())
        except ValidationError as error:
            raise web.HTTPBadRequest(text=first_fault(error)) from None


class Site:
    def __init__(self, settings: Settings, store: ReviewStore, desk: Desk, intake: Intake) -> None:
        self._header = settings.review_user_header
        self._store = store
        self._desk = desk
        self._intake = intake

    def add_to(self, app: web.Application) -> None:
        for path, (name, kind) in _FILES.items():
            app.router.add_get(path, _file(name, kind))
        app.router.add_post("/step", self._step)
        app.on_response_prepare.append(_add_headers)

    async def _step(self, request: web.Request) -> web.Response:
        step = await Step.of(request)
        moderator = self._moderator(request, step)
        if not moderator:
            return web.json_response({"moderator": None})
        stale = None
        try:
            await self._do(step, moderator)
        except Stale as error:
            stale = str(error)
        except ModstreamError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        case = self._desk.next_case(moderator)
        return web.json_response(
            {
                "moderator": moderator,
                "signed_in": bool(self._header),
                "case": view(case) if case else None,
                "undoable": self._desk.undoable(moderator),
                "waiting": self._store.count_waiting(sample=False),
                "held_back": self._intake.unread if self._intake.is_full() else 0,
                "stale": stale,
            }
        )

    async def _do(self, step: Step, moderator: str) -> None:
        match step.do:
            case "abusive" | "fine":
                await self._desk.decide(moderator, step.post, step.do == "abusive")
            case "undo":
                await self._desk.undo(moderator, step.post)
            case "skip":
                self._desk.skip(moderator, step.post)
            case "unskip":
                self._desk.unskip(moderator)

    def _moderator(self, request: web.Request, step: Step) -> str:
        """Empty only for a first look, at which the page asks for a name."""
        name = (request.headers.get(self._header, "") if self._header else step.moderator).strip()
        if self._header and not name:
            raise web.HTTPForbidden(
                text=f"no {self._header} header: open this page through the sign-in proxy"
            )
        if len(name) > MAX_MODERATOR or not name.isprintable() or not (name or step.do == "look"):
            raise web.HTTPBadRequest(text=f"a moderator's name has 1 to {MAX_MODERATOR} visible characters")
        return name


def _file(name: str, kind: str) -> Callable[[web.Request], Awaitable[web.Response]]:
    text = files(__package__).joinpath("static", name).read_text(encoding="utf-8")

    async def get(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=f"text/{kind}")

    return get


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
