"""Runs causal and encoder-decoder models in this process, on the CPU or on every visible GPU."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from polyprompt.core.requests import Decoding, Finished, Request
from polyprompt.engines.base import Site
from polyprompt.engines.local import InProcess, LocalEngine
from polyprompt.models.checkpoint import Checkpoint
from polyprompt.study.models import Model

if TYPE_CHECKING:
    from polyprompt.engines.network import Budget


class TransformersEngine(LocalEngine, InProcess):
    behaviour = 1

    def __init__(self, model: Model, checkpoint: Checkpoint, site: Site) -> None:
        super().__init__(model, checkpoint, site)
        # Behaviour 1 rounded a causal model's attention scores to its dtype. Other stored answers still hold.
        if self.dtype != "float32" and not checkpoint.encoder_decoder:
            self.identity["behaviour"] = 2

    def generate(self, requests: Sequence[Request]) -> Iterator[Finished]:
        network = self.network
        loaded = time.perf_counter()
        from polyprompt.engines.likelihood import score
        from polyprompt.engines.long_context import by_scaling
        from polyprompt.engines.network import Budget, device_names, token_budget

        budget = Budget(token_budget(network))
        self.details["tokens_on_shared_path"] = 0
        scaling = self.checkpoint.long_context
        for group in by_scaling(network, scaling, requests, lambda request: len(request.prompt.token_ids)):
            for scored in score(network, budget, [r for r in group if r.prompt.continuation_ids]):
                yield [(request, self.scored(request, values)) for request, values in scored]
            yield from self._write([r for r in group if not r.prompt.continuation_ids], budget)
        self.details.update(
            seconds_after_loading=time.perf_counter() - loaded,
            devices=device_names(network),
            token_budget=budget.tokens,
            largest_batch=budget.largest_batch,
        )

    def _write(self, requests: Sequence[Request], budget: "Budget") -> Iterator[Finished]:
        from polyprompt.engines.encoder_decoder import generator_for
        from polyprompt.engines.rows import Ending, Row, batch_key
        from polyprompt.engines.shared import SharedPrefixGenerator, shared_room

        ending = Ending(self.tokenizer.stop_ids, self.tokenizer.output_text)
        shared = SharedPrefixGenerator(self.network, ending, budget)

        begun: dict[str, Sequence[int]] = {}  # the outputs that have outgrown the shared path

        def row_of(request: Request) -> Row:
            decoding, output = request.query.decoding, list(begun.get(request.key, ()))
            return Row(
                request.prompt.token_ids, decoding.max_new_tokens, decoding.stop, request.seed, output=output
            )

        alike: dict[Decoding, list[Request]] = defaultdict(list)
        for request in requests:
            alike[batch_key(request.query.decoding)].append(request)
        for decoding, group in alike.items():
            sharing = [request for request in group if shared_room(self.network, request)]
            plain = [request for request in group if not shared_room(self.network, request)]
            for finished in budget.run(sharing, shared.generate):
                ended: Finished = []
                for request, completion in self._completions(finished):
                    is_short = len(completion.token_ids) < request.query.decoding.max_new_tokens
                    if is_short and completion.finish_reason == "length":
                        plain.append(request)
                        begun[request.key] = completion.token_ids
                    else:
                        ended.append((request, completion))
                yield ended
            generator = generator_for(self.network, decoding, ending, budget)
            yield from map(self._completions, budget.run(plain, partial(generator.generate, row_of=row_of)))
        self.details["tokens_on_shared_path"] += shared.packed.computed_tokens

    def _completions(self, outputs: list[tuple[Request, list[int]]]) -> Finished:
        return [(request, self.completion(ids, request.query.decoding.stop)) for request, ids in outputs]
