"""Runs requests through the network in steps: batched if that gives the same result, else one by one."""

import threading
from collections import deque
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from stillme.core.chat import Reply, Request
from stillme.core.text import clip, one_line
from stillme.errors import CallFailed
from stillme.models.base import status_of
from stillme.models.local.attention import Caches, Tokens, TokenSpan
from stillme.models.local.network import cache_budget, is_packable, prepare_for_packing
from stillme.models.local.template import Template


@dataclass(eq=False)
class Job:
    request: Request
    answer: Future[Reply]
    prompt: Tokens
    max_tokens: int
    generator: torch.Generator
    reply: list[int] = field(default_factory=list)


def _settle(answer: Future[Reply], outcome: Reply | Exception) -> None:
    with suppress(InvalidStateError):  # The caller has given up.
        if isinstance(outcome, Reply):
            answer.set_result(outcome)
        else:
            answer.set_exception(CallFailed(clip(one_line(str(outcome) or repr(outcome)), 300)))


class Engine:
    def __init__(
        self, network: Any, template: Template, max_concurrent: int, closed: threading.Event
    ) -> None:
        self.window: int | None = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self._network = network
        self._template = template
        self._max_concurrent = max_concurrent
        self._closed = closed
        ends = network.generation_config.eos_token_id
        self._ends = {template.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        network.generation_config = GenerationConfig()  # The model's own would add penalties and top_k.
        self._packed = is_packable(network.config)
        self._caches = Caches(cache_budget(network) if self._packed else 0, max_concurrent)
        if self._packed:
            prepare_for_packing(network, closed)
        self._prompt_tokens_per_step = 256 if network.device.type == "cpu" else 1024
        self._waiting: deque[Job] = deque()
        self._running: dict[Job, TokenSpan] = {}
        """The running jobs, each with the last span that was planned for it."""
        self._stepping: list[Job] = []
        for layers in network.modules():
            for layer in layers if isinstance(layers, torch.nn.ModuleList) else ():
                layer.register_forward_pre_hook(self._stop_if_unwanted)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, request: Request, answer: Future[Reply]) -> None:
        try:
            prompt = np.array(self._template.encode(request.messages), np.int64)
            max_tokens = 1 if request.options else request.max_tokens
            if self.window and len(prompt) + max_tokens > self.window:
                raise CallFailed(
                    f"a prompt of {len(prompt)} tokens and a reply of up to {max_tokens} "
                    f"do not fit the model's window of {self.window}"
                )
            generator = torch.Generator().manual_seed(request.seed)
            self._waiting.append(Job(request, answer, prompt, max_tokens, generator))
        except Exception as error:
            _settle(answer, error)

    def step(self) -> None:
        """Run one step. An error fails the requests of this step, and no others."""
        self._stepping = []
        try:
            with torch.inference_mode():
                self._step_packed() if self._packed else self._run_alone(self._waiting.popleft())
        except Exception as error:
            for job in (*self._stepping, *self._running):
                _settle(job.answer, error)
            self._running.clear()
            self._caches.kept.clear()  # Some are half written.

    def _stop_if_unwanted(self, *_: object) -> None:
        if self._closed.is_set() or (not self._packed and self._stepping[0].answer.done()):
            raise CancelledError("the model is closed")

    def _run_alone(self, job: Job) -> None:
        """`generate` knows every architecture's cache; only the choice of token is taken from it."""

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            self._advance(job, logits[0].cpu())
            forced = torch.full_like(logits, -torch.inf)
            forced[0, job.reply[-1]] = 0
            return forced

        self._stepping = [job]
        prompt = torch.tensor(job.prompt[None], device=self._network.device)
        self._network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=job.max_tokens,
            logits_processor=[choose],
            stopping_criteria=[lambda *_, **__: job.answer.done()],
        )

    def _step_packed(self) -> None:
        for job in [job for job in self._running if job.answer.done()]:
            self._caches.release(self._running.pop(job).cache)
        spans = self._plan()
        if not spans:
            return
        tokens: list[int] = []
        last_positions = {}
        for job, span in spans.items():
            tokens += job.reply[-1:] or job.prompt[span.start : span.stop].tolist()
            if span.stop >= len(job.prompt):
                last_positions[job] = len(tokens) - 1
        positions = [position for span in spans.values() for position in range(span.start, span.stop)]
        device = self._network.device
        output = self._network(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            logits_to_keep=torch.tensor(list(last_positions.values()), dtype=torch.long, device=device),
            use_cache=False,
            spans=list(spans.values()),
        )
        for job, logits in zip(last_positions, output.logits[0].float().cpu(), strict=True):
            self._advance(job, logits)

    def _plan(self) -> dict[Job, TokenSpan]:
        """Plan a step: one token of each running reply, then prompts in order, so they can share a prefix."""
        spans = {}
        room = self._prompt_tokens_per_step
        queue = deque(self._running)
        while job := queue.popleft() if queue else self._admit() if room else None:
            self._stepping.append(job)
            last = self._running[job]
            length = 1 if job.reply else min(len(job.prompt) - last.stop, room)
            source = last.source if last.start == last.stop else None
            span = spans[job] = self._running[job] = TokenSpan(
                last.cache, last.stop, last.stop + length, source
            )
            if not job.reply:
                room -= length
                span.cache.prompt = job.prompt[: span.stop]
            if job.max_tokens == 1 and span.stop == len(job.prompt):  # The next may write over its tail.
                self._caches.release(self._running.pop(job).cache)
        return spans

    def _admit(self) -> Job | None:
        while self._waiting and self._waiting[0].answer.done():
            self._waiting.popleft()
        if not self._waiting or len(self._running) >= self._max_concurrent:
            return None
        job = self._waiting[0]
        if (span := self._caches.claim(job.prompt, job.max_tokens)) is None:
            return None
        self._running[job] = span
        return self._waiting.popleft()

    def _advance(self, job: Job, logits: torch.Tensor) -> None:
        """Sample the job's next token, and deliver the reply if it is the last."""
        best = logits.max()
        if not best.isfinite():
            raise CallFailed('the model computed no finite logits; try dtype = "float32"')
        if job.request.temperature and not job.request.options:
            chances = ((logits - best) / job.request.temperature).softmax(0)
            job.reply.append(int(torch.multinomial(chances, 1, generator=job.generator)))
        else:
            job.reply.append(int(logits.argmax()))
        ended = job.reply[-1] in self._ends
        if not ended and len(job.reply) < job.max_tokens:
            return
        raw, text, reasoning = self._template.read(job.reply[:-1] if ended else job.reply, job.prompt)
        options = job.request.options and self._template.first_tokens(job.request.options)
        reply = Reply(
            text,
            status_of(text, out_of_tokens=not ended and not job.request.options),
            raw="" if raw == text else raw,
            reasoning=reasoning,
            probabilities=tuple(float(logits.softmax(0)[ids].sum()) for ids in options) if options else None,
            prompt_tokens=len(job.prompt),
            completion_tokens=len(job.reply),
        )
        _settle(job.answer, reply)
