"""Every paid call goes through here: reserve the worst case, make the call, settle on what it cost."""

import json
import random
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import anyio

from ray_agents.core.budget import FREE, Tokens
from ray_agents.core.errors import ModelError, OverBudget
from ray_agents.core.events import Settled, Warned
from ray_agents.core.host import Host, Reserve
from ray_agents.core.log import log
from ray_agents.core.messages import Message, Model, OnText, Reply, Request
from ray_agents.core.specs import ModelSpec
from ray_agents.core.state import Measured
from ray_agents.core.text import byte_size

ATTEMPTS = {"unavailable": 4, "throttled": 8}  # other failures are not tried again
FIRST_BACKOFF = 0.5  # seconds
LONGEST_WAIT = 120.0
LEAST_OUTPUT = 128  # tokens; a call that cannot afford these is not worth making
ENOUGH_OUTPUT = 2048  # rather than take fewer, a call waits for other calls to settle
FRAMING = 16  # tokens that a chat template may add around a message
UNCOUNTED = (
    "{} did not report all the tokens that it used. To hold the dollar cap, each such reply was booked "
    "at its output limit, so the cost is an upper bound."
)

_ids = random.Random()  # `secrets` would make a system call for each, and let go of the GIL


@dataclass(frozen=True)
class CallInfo:
    """What the meter must know of a call, beyond its request."""

    purpose: str
    measured: Measured = Measured()  # noqa: RUF009 (frozen)
    closing_tokens: int | None = None  # for a step: keep a last call with this much output affordable
    last: bool = False  # the agent's last call, which may spend what was kept


def message_bytes(messages: Iterable[Message]) -> int:
    size = 0
    for message in messages:
        size += FRAMING + byte_size(message.text) + len(message.call_id or "")
        size += sum(FRAMING + len(json.dumps([c.id, c.name, c.arguments])) for c in message.calls)
    return size


def request_bytes(request: Request) -> int:
    schemas = json.dumps([*map(vars, request.tools), request.output_schema])
    return 4 * FRAMING + byte_size(request.system) + len(schemas) + message_bytes(request.messages)


def most_input(request: Request, model: str, measured: Measured) -> int:
    """A bound on a request's tokens: what the model last counted, and a token for each byte since."""
    if measured.model != model:
        return request_bytes(request) + sum(
            len(json.dumps(m.native.turn)) for m in request.messages if m.native
        )
    schema = len(json.dumps(request.output_schema))
    return measured.tokens + FRAMING + schema + message_bytes(request.messages[measured.messages :])


class Meter:
    def __init__(
        self, host: Host, connect: Callable[[ModelSpec], Model], denied: dict[str, ModelError]
    ) -> None:
        self.dollars_left: float | None = None
        self.unanswered: list[str] = []  # the attempts since the last reply: each one's error, if it had one
        self._host = host
        self._connect = connect
        self._denied = denied  # models that refused us, shared by the run's agents in this actor
        self._corrected: dict[tuple[str, str | None], ModelSpec] = {}  # by name and effort

    def corrected(self, model: ModelSpec) -> ModelSpec:
        """The model as its server has shown it to be: with a smaller window, or without an effort."""
        return self._corrected.get((model.name, model.reasoning), model)

    async def complete(
        self,
        request: Request,
        models: Sequence[ModelSpec],
        info: CallInfo,
        stream: Callable[[], OnText] | None = None,
    ) -> Reply:
        """Call the first model, with retries, and then its fallbacks. `stream` starts an attempt's text."""
        model, *fallbacks = models
        try:
            return await self._persist(request, model, info, stream)
        except ModelError as error:
            if error.kind == "overflow" or not fallbacks:
                raise
            self._host.emit(Warned(f"{error} Using {fallbacks[0].name} instead."))
        return await self.complete(request, fallbacks, info, stream)

    @asynccontextmanager
    async def charge(self, dollars: float, purpose: str) -> AsyncIterator[None]:
        """Pay a fixed price for the block. An exception refunds it; being cancelled midway does not."""
        if not dollars:
            yield
            return
        id, _ = await self._reserve(Reserve(_new_id(), purpose, dollars, dollars, dollars))
        settled = Settled(id, "unknown", dollars)
        try:
            yield
            settled = Settled(id, "paid", dollars)
        except Exception as error:
            if not getattr(error, "billed", False):
                settled = Settled(id, "released")
            raise
        finally:
            self._host.emit(settled)

    async def _persist(
        self, request: Request, model: ModelSpec, info: CallInfo, stream: Callable[[], OnText] | None
    ) -> Reply:
        attempt = 0
        while model.name not in self._denied:
            attempt += 1
            try:
                reply = await self._attempt(
                    request, self.corrected(model), info, stream() if stream else None
                )
                if reply.context_window:
                    self._correct(model, request, context_window=reply.context_window)
                if reply.refusal is not None:
                    raise _refused(model, reply.refusal)
                return reply
            except ModelError as error:
                if self._correct(model, request, **error.correction):
                    continue
                if error.kind == "denied":
                    self._denied[model.name] = error
                backoff = min(FIRST_BACKOFF * 2 ** (attempt - 1), 20) * random.uniform(0.75, 1.25)
                wait = backoff if error.retry_after is None else error.retry_after
                if attempt >= ATTEMPTS.get(error.kind, 1) or wait > LONGEST_WAIT:
                    raise
                log.info("retrying", model=model.name, kind=error.kind, status=error.status, wait=wait)
            await anyio.sleep(wait)
        raise self._denied[model.name].with_traceback(None)

    def _correct(self, model: ModelSpec, request: Request, **fields: Any) -> bool:
        """Take in what a server has told of the model. Says whether `request` would now be sent otherwise."""
        old = self.corrected(model)
        new = replace(old, **fields)
        if new.context_window > old.context_window:
            new = replace(new, context_window=old.context_window)
        elif new.context_window < old.context_window:  # many servers count the output limit against it
            most = min(old.max_output_tokens, max(new.context_window // 4, LEAST_OUTPUT))
            new = replace(new, max_output_tokens=most)
        self._corrected[model.name, model.reasoning] = new
        shorter = new.max_output_tokens < min(old.max_output_tokens, request.max_output_tokens)
        return shorter or (new.reasoning, new.echo_reasoning) != (old.reasoning, old.echo_reasoning)

    async def _attempt(
        self, request: Request, model: ModelSpec, info: CallInfo, on_text: OnText | None
    ) -> Reply:
        price = model.price or FREE
        size = most_input(request, model.name, info.measured)
        wanted = min(request.max_output_tokens, model.max_output_tokens)
        reservation = _reservation(model, info, size, wanted)
        id, amount = await self._reserve(reservation)
        if amount < reservation.most:
            wanted = int((amount - price.worst(size, 0)) * 1e6 / price.at(size).output + 1e-6)
        settled = Settled(id, "unknown", amount)
        self.unanswered.append("")
        try:
            sent = (
                request if wanted == request.max_output_tokens else replace(request, max_output_tokens=wanted)
            )
            reply = await self._connect(model).complete(sent, on_text)
            self.unanswered.clear()
            if reply.tokens and reply.tokens.output:
                settled = Settled(id, "paid", price.of(reply.tokens), reply.tokens)
            else:
                settled = self._estimate(id, model, request, reply, Tokens(size, wanted))
                reply = replace(reply, tokens=None)
            return replace(reply, model=model.name)
        except ModelError as error:
            if not error.billed:
                pause = (error.retry_after or 0.0) if error.kind == "throttled" else None
                settled = Settled(id, "released", throttled_for=pause)
            settled.error = str(error)
            self.unanswered[-1:] = [settled.error]
            raise
        finally:
            self._host.emit(settled)

    def _estimate(self, id: str, model: ModelSpec, request: Request, reply: Reply, most: Tokens) -> Settled:
        """Settle a reply whose output was not counted. Hidden reasoning may have used all of its limit."""
        price, counted = model.price or FREE, reply.tokens or Tokens()
        written = message_bytes([reply.message]) // 4
        guess = replace(counted, input=counted.input or request_bytes(request) // 4, output=written)
        if self.dollars_left is None:
            return Settled(id, "estimated", price.of(guess), guess)
        if counted.input:
            cost = price.of(replace(counted, output=most.output))
        else:
            cost = price.worst(most.input, most.output)
        if unconfirmed := cost - price.of(counted):
            self._host.emit(Warned(UNCOUNTED.format(model.name)))
        return Settled(id, "estimated", cost, guess, unconfirmed=unconfirmed)

    async def _reserve(self, reservation: Reserve) -> tuple[str, float]:
        try:
            grant = await self._host.ask(reservation)
        except OverBudget:
            raise
        except BaseException:  # cancelled while the grant may be on its way
            self._host.emit(Settled(reservation.id, "released"))
            raise
        self.dollars_left = grant.left
        return reservation.id, grant.amount


def _new_id() -> str:
    return _ids.randbytes(6).hex()


def _refused(model: ModelSpec, reason: str) -> ModelError:
    said = f" ({reason})" if reason else ""
    remedy = "Reword the question, or choose another --model."
    return ModelError(f"{model.name} declined to answer, or was filtered{said}. {remedy}", "refused")


def _reservation(model: ModelSpec, info: CallInfo, size: int, wanted: int) -> Reserve:
    price = model.price or FREE
    enough = (info.closing_tokens if info.last else None) or ENOUGH_OUTPUT
    costs = [price.worst(size, min(wanted, tokens)) for tokens in (LEAST_OUTPUT, enough, wanted)]
    holdback = None
    if info.last:
        holdback = 0.0
    elif info.closing_tokens:
        # This step will probably add as much as the last one did, and the last call must read that too.
        growth = size - info.measured.tokens if info.measured.tokens else 0
        holdback = price.worst(size + growth, info.closing_tokens)
    return Reserve(_new_id(), info.purpose, costs[0], costs[1], costs[2], holdback, model.name, size)
