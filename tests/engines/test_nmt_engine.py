"""The oracle is transformers' own NLLB tokeniser and dense model, one sentence at a time."""

import json
import subprocess
import sys
from functools import cache

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from polyprompt.core.errors import UserError
from polyprompt.core.requests import Decoding, Passage, Query
from polyprompt.engines import encoder_decoder, network
from polyprompt.engines.nmt_engine import NmtEngine
from polyprompt.engines.registry import open_engine
from polyprompt.engines.sentences import split_text
from polyprompt.records.layout import DESCRIPTION
from polyprompt.study.models import Model
from small_vocabularies import CORPUS, texts, train_sentencepiece
from tiny_models import SHAPES, ask, checkpoint_of, complete, requests_for, save_adapter

CODES = {"en": "eng_Latn", "de": "deu_Latn", "fr": "fra_Latn", "zh": "zho_Hans", "zh_Hant": "zho_Hant"}
SENTENCES = [
    ("The old house stands by the river.", "en", "de"),
    ("The old house stands by the river.", "en", "fr"),
    ("The old house stands by the river.", "fr", "de"),
    ("We", "en", "de"),
    ("It is 1234 years old, and they are late by the old river, you see", "en", "de"),
    ("You are a helpful user.", "en", "de"),
    ("Größere Häuser stehen in der Straße.", "de", "zh_Hant"),
    ("我今天去学校。", "zh", "de"),
    ("学校很大，我们都喜欢学校。", "zh", "de"),
]
EXPERTS = {"num_experts": 6, "encoder_sparse_step": 2, "decoder_sparse_step": 2, "moe_token_dropout": 0.2}
END = 2


def save_nllb(folder, architecture, legacy_behaviour=False, **changes):
    folder.mkdir()
    train_sentencepiece(folder / "sentencepiece.bpe.model")
    tokenizer = transformers.NllbTokenizer.from_pretrained(
        folder, extra_special_tokens=list(CODES.values()), legacy_behaviour=legacy_behaviour
    )
    return save_with(tokenizer, folder, architecture, **changes)


def save_with(tokenizer, folder, architecture, **changes):
    tokenizer.save_pretrained(folder)
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        d_model=32,
        init_std=0.7,
        scale_embedding=False,
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
        **(EXPERTS if architecture == "nllb-moe" else {}),
        **changes,
    )
    torch.manual_seed(0)
    network = transformers.AutoModelForSeq2SeqLM.from_config(config)
    # A likelier end token makes rows finish at different steps.
    network.get_input_embeddings().weight.data[END] *= 2
    network.generation_config.max_length = 4
    network.save_pretrained(folder)
    return checkpoint_of(folder, folder.parent)


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    @cache
    def build(architecture="m2m_100", **changes):
        return save_nllb(tmp_path_factory.mktemp("nllb") / "weights", architecture, **changes)

    return build


class TopTwo(torch.nn.Module):
    """NLLB's sparse layer, token by token: the two likeliest experts, weighted by their shares."""

    def __init__(self, sparse_layer):
        super().__init__()
        self.gate, self.experts = sparse_layer.router.classifier, list(sparse_layer.experts.values())

    def forward(self, states):
        return torch.stack([self.mix(token) for token in states.flatten(0, -2)]).view_as(states)

    def mix(self, token):
        best = self.gate(token).topk(2)
        shares = best.values.softmax(0) * (1 - EXPERTS["moe_token_dropout"])
        return sum(share * self.experts[i](token) for share, i in zip(shares, best.indices, strict=True))


@cache
def reference_network(folder):
    """A mixture of experts is rebuilt inside the dense architecture, to share no code with the engine."""
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    if network.config.model_type == "m2m_100":
        return network
    stored = json.loads((folder / "config.json").read_text()) | {"model_type": "m2m_100"}
    dense = transformers.M2M100ForConditionalGeneration(transformers.M2M100Config.from_dict(stored))
    renamed = {
        name.replace("cross_attention", "encoder_attn").replace("ff_layer_norm", "final_layer_norm"): tensor
        for name, tensor in network.state_dict().items()
    }
    assert all(".fc" in name for name in dense.load_state_dict(renamed, strict=False).missing_keys)
    for side in ("encoder", "decoder"):
        layers = (getattr(model.model, side).layers for model in (network, dense))
        for theirs, ours in zip(*layers, strict=True):
            ours.fc1 = TopTwo(theirs.ffn) if theirs.is_sparse else theirs.ffn
            ours.activation_fn = ours.fc2 = torch.nn.Identity()
    return dense.eval()


@cache
def reference_tokenizer(folder, source):
    return transformers.AutoTokenizer.from_pretrained(folder, src_lang=CODES[source])


def reference(checkpoint, text, source, target, max_new_tokens=10, beams=1, network=None):
    """The translation and its token ids."""
    tokenizer = reference_tokenizer(checkpoint.weights, source)
    [ids] = (network or reference_network(checkpoint.weights)).generate(
        **tokenizer(text, return_tensors="pt"),
        forced_bos_token_id=tokenizer.convert_tokens_to_ids(CODES[target]),
        max_new_tokens=1 + max_new_tokens,
        num_beams=beams,
    )
    return tokenizer.decode(ids, skip_special_tokens=True).strip(), tuple(ids[1:].tolist())


def translate(text, source="en", target="de", max_new_tokens=10, **sampling):
    return Query((), Decoding(max_new_tokens=max_new_tokens, **sampling), Passage(text, source, target))


def engine_for(checkpoint, site, **options):
    return NmtEngine(Model(path="nllb", engine="nmt", **options), checkpoint, site)


def results(engine, queries):
    return [(completion.text, completion.token_ids) for completion in complete(engine, queries)]


@pytest.fixture
def batches(monkeypatch):
    """The rows of each batch that reaches the network."""
    seen, pad = [], encoder_decoder.padded

    def watched(rows, at_end):
        seen.append(list(map(tuple, rows)))
        return pad(rows, at_end)

    monkeypatch.setattr(encoder_decoder, "padded", watched)
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize("architecture", ["m2m_100", "nllb-moe"])
def test_batches_equal_plain_generate(architecture, beams, nllb, site):
    checkpoint = nllb(architecture)
    engine = engine_for(checkpoint, site)
    expected = [reference(checkpoint, *sentence, beams=beams) for sentence in SENTENCES]
    assert results(engine, [translate(*sentence, beams=beams) for sentence in SENTENCES]) == expected
    assert engine.details["largest_batch"] == 7
    assert len({ids[1:] for _, ids in expected}) > 4
    assert len({len(ids) for _, ids in expected}) > 1


def test_a_stored_expert_capacity_does_not_tie_a_sentence_to_its_batch(nllb, site):
    checkpoint = nllb("nllb-moe", moe_eval_capacity_token_fraction=0.1, second_expert_policy="random")
    expected = [reference(checkpoint, *sentence) for sentence in SENTENCES]
    assert results(engine_for(checkpoint, site), [translate(*sentence) for sentence in SENTENCES]) == expected


@pytest.mark.usefixtures("on_the_cpu")
def test_transformers_still_needs_its_routing_repaired(nllb, site):
    """Once this fails, engines/network.py need only lift the capacity."""
    folder = nllb("nllb-moe").weights
    inputs = reference_tokenizer(folder, "en")(CORPUS[0], text_target=CORPUS[1], return_tensors="pt")
    expected = reference_network(folder)(**inputs).logits
    unrepaired = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    assert (engine_for(nllb("nllb-moe"), site).network(**inputs).logits - expected).abs().max() < 1e-3
    assert (unrepaired(**inputs).logits - expected).abs().max() > 0.5


def test_experts_run_in_bfloat16(nllb, site):
    engine = engine_for(nllb("nllb-moe"), site, dtype="bfloat16")
    [completion] = complete(engine, [translate("The old house", beams=2)])
    assert engine.network.dtype == torch.bfloat16
    assert completion.token_ids[0] == reference(nllb("nllb-moe"), "The old house", "en", "de")[1][0]


def test_a_legacy_tokeniser_keeps_its_language_token_last(nllb, site):
    checkpoint = nllb(legacy_behaviour=True)
    [prompt] = engine_for(checkpoint, site).render([translate("Das Haus", "de", "en")])
    assert list(prompt.token_ids) == reference_tokenizer(checkpoint.weights, "de")("Das Haus").input_ids
    assert prompt.token_ids[-2] == END


def test_an_adapter_changes_outputs_as_peft_does(nllb, tmp_path, site):
    import peft

    folder = save_adapter(nllb(), tmp_path / "adapter")
    base = transformers.AutoModelForSeq2SeqLM.from_pretrained(nllb().weights)
    expected = reference(nllb(), *SENTENCES[0], network=peft.PeftModel.from_pretrained(base, folder))
    engine = engine_for(nllb(), site, adapter=str(folder))
    assert results(engine, [translate(*SENTENCES[0])]) == [expected] != [reference(nllb(), *SENTENCES[0])]
    assert engine.identity != engine_for(nllb(), site).identity


@pytest.mark.parametrize(("target", "space"), [("de", " "), ("zh", "")])
def test_sentences_are_translated_apart_and_the_layout_survives(target, space, nllb, site):
    sentences = ["The old house stands by the river.", "Is it old?", "A. The house", "B. The river"]
    layout = "\n{}_{}\r\n\n \n  {}\u2028{}\n"
    parts = [reference(nllb(), sentence, "en", target) for sentence in sentences]
    query = translate(layout.replace("_", "  ").format(*sentences), "en", target)
    [completion] = complete(engine_for(nllb(), site), [query])
    assert completion.text == layout.replace("_", space).format(*(text for text, _ in parts))
    assert completion.token_ids == tuple(token for _, ids in parts for token in ids)


@pytest.mark.parametrize("text", ["", " \n\n"])
def test_a_blank_text_comes_back_unchanged(text, nllb, site, batches):
    [completion] = complete(engine_for(nllb(), site), [translate(text)])
    assert (completion.text, completion.finish_reason, batches) == (text, "stop", [])


def test_one_piece_at_the_output_limit_marks_the_whole_text(nllb, site):
    english = [text for text, source, _ in SENTENCES if source == "en"] + CORPUS[0].split()
    by_stopping = {reference(nllb(), text, "en", "de")[1][-1] == END: text for text in english}
    short, long = by_stopping[True], by_stopping[False]
    queries = [translate(f"{short}\n{short}"), translate(f"{short}\n{long}\n{short}")]
    assert [c.finish_reason for c in complete(engine_for(nllb(), site), queries)] == ["stop", "length"]


@pytest.mark.parametrize(("context", "limit"), [(24, 24), (None, 512)])
def test_a_sentence_beyond_the_limit_is_split_and_all_of_it_is_run(context, limit, nllb, site, batches):
    text = " ".join(f"house {number:b}".replace("0", "2") for number in range(limit // 4))
    engine, query = engine_for(nllb(), site, context=context), translate(text, max_new_tokens=1)
    [prompt] = engine.render([query])
    complete(engine, [query])
    tokenizer = reference_tokenizer(nllb().weights, "en")
    rows = [row for batch in batches for row in batch]
    assert len(tokenizer(text).input_ids) > limit >= max(map(len, rows))
    assert sorted(token for row in rows for token in row) == sorted(prompt.token_ids)
    assert (tokenizer.decode(list(prompt.token_ids), skip_special_tokens=True), prompt.excess_tokens) == (
        text,
        0,
    )


def test_a_text_is_handed_over_with_its_last_piece_and_equal_pieces_run_once(
    nllb, site, batches, monkeypatch
):
    monkeypatch.setitem(encoder_decoder._MOST_ROWS, "cpu", 2)
    engine, words = engine_for(nllb(), site), sorted(set(filter(str.isalpha, CORPUS[1].split())))
    queries = [translate(f"{word} old house\n{word}\nWe", max_new_tokens=1) for word in words]
    tokenizer, handed_over_after = reference_tokenizer(nllb().weights, "en"), []
    for finished in engine.generate(requests_for(engine, queries)):
        for request, _ in finished:
            own = {tuple(ids) for ids in tokenizer(request.query.passage.text.split("\n")).input_ids}
            assert own & set(batches[-1])
            handed_over_after.append(len(batches))
    assert len(handed_over_after) == len(words)
    assert handed_over_after[0] <= 8
    assert sum(map(len, batches)) == 2 * len(words) + 1


def test_batches_keep_to_the_token_budget(nllb, site, batches, monkeypatch):
    monkeypatch.setattr(network, "token_budget", lambda _: 200)
    complete(engine_for(nllb(), site), [translate(*sentence, beams=3) for sentence in SENTENCES])
    held = [len(rows) * (max(map(len, rows)) + 3 * 11) for rows in batches if len(rows) > 1]
    assert 0 < max(held) <= 200


@pytest.mark.slow
def test_running_out_of_memory_halves_the_batch_and_goes_on(nllb, site, batches):
    engine = engine_for(nllb(), site)

    def fail_when_wide(module, inputs, output):
        if len(output) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")

    engine.network.get_output_embeddings().register_forward_hook(fail_when_wide)
    expected = [reference(nllb(), *sentence) for sentence in SENTENCES]
    assert results(engine, [translate(*sentence) for sentence in SENTENCES]) == expected
    assert [len(rows) for rows in batches[:2]] == [7, 3]


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(nllb, site):
    engine = engine_for(nllb(), site)
    first, second = ([translate(*s, temperature=2.0, seed=seed) for s in SENTENCES] for seed in (0, 1))
    together = results(engine, first)
    assert together == [results(engine, [query])[0] for query in first] != results(engine, second)


def test_the_prompt_names_the_pair_and_counts_unknown_characters(nllb, site):
    [prompt] = engine_for(nllb(), site).render([translate("Das Haus ☃☃ ☂.\nก Fluss", "de", "zh_Hant")])
    assert (prompt.context, prompt.unknown_characters) == ("deu_Latn-zho_Hant", 4)


def test_a_text_that_spells_a_control_token_stays_text(nllb, site):
    [prompt] = engine_for(nllb(), site).render([translate("a </s> fra_Latn b")])
    assert prompt.token_ids.count(END) == 1
    assert reference_tokenizer(nllb().weights, "en").convert_tokens_to_ids("fra_Latn") not in prompt.token_ids


def test_rendering_imports_neither_torch_nor_transformers(nllb):
    script = """
import sys
from pathlib import Path
from polyprompt.core.requests import Decoding
from polyprompt.core.requests import Passage, Query
from polyprompt.engines.base import Site
from polyprompt.engines.registry import open_engine
from polyprompt.models.checkpoint import Checkpoint
from polyprompt.study.models import Model
engine = open_engine(Model(path="m", engine="nmt"), Checkpoint.read(Path(sys.argv[1])), Site(Path(), Path()))
[prompt] = engine.render([Query((), Decoding(max_new_tokens=1), Passage("Haus", "de", "en"))])
print(prompt.context, "torch" in sys.modules, "transformers" in sys.modules)
"""
    command = [sys.executable, "-c", script, nllb().tokenizer.with_name(DESCRIPTION)]
    assert subprocess.check_output(command, text=True).split() == ["deu_Latn-eng_Latn", "False", "False"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (translate("Hus", "sv", "en"), r"no token for Swedish \(sv\)"),
        (translate("", "en", "sv"), r"no token for Swedish \(sv\)"),
        (ask("Hello"), "cannot follow a prompt"),
    ],
)
def test_a_query_that_the_model_cannot_serve_is_refused(query, message, nllb, site):
    with pytest.raises(UserError, match=message):
        engine_for(nllb(), site).render([query])


def test_another_architecture_or_a_setting_that_cannot_act_is_refused(nllb, tiny, site):
    with pytest.raises(UserError, match="this is a 't5' model"):
        engine_for(tiny("t5"), site)
    with pytest.raises(UserError, match="stop_tokens"):
        engine_for(nllb(), site, stop_tokens=["a"])


@pytest.mark.slow
@pytest.mark.parametrize("beams", [1, 4])
def test_texts_with_other_limits_share_a_batch(beams, nllb, site, batches):
    cases = [
        (text, "en", "de", limit) for (text, *_), limit in zip(SENTENCES[2:6], (3, 150, 9, 1), strict=True)
    ]
    expected = [reference(nllb(), *case, beams=beams) for case in cases]
    assert results(engine_for(nllb(), site), [translate(*case, beams=beams) for case in cases]) == expected
    assert len(batches[0]) == 4


def test_a_stop_string_ends_the_whole_text(nllb, site):
    engine, texts = engine_for(nllb(), site), [text for text, *_ in SENTENCES[2:6]]
    [whole] = complete(engine, [translate("\n".join(texts))])
    stops = {whole.text[place : place + 3] for place in range(0, len(whole.text) - 3, 4)} | {"\n"}
    queries = [translate("\n".join(texts), stop=[stop]) for stop in sorted(stops)]
    completions = complete(engine, queries)
    for stop, completion in zip(sorted(stops), completions, strict=True):
        assert completion.text == whole.text.partition(stop)[0]
        assert completion.token_ids == whole.token_ids[: len(completion.token_ids)]
    assert len({len(completion.token_ids) for completion in completions}) > 5


def assert_only_nmt_runs(checkpoint, site):
    for engine in ("transformers", "vllm"):
        with pytest.raises(UserError, match="set `engine: nmt`"):
            open_engine(Model(path="m", engine=engine), checkpoint, site)


@pytest.mark.slow
@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize("kind", ["MBart50Tokenizer", "MBartTokenizer"])
def test_mbart_is_told_its_languages_as_transformers_documents(kind, beams, tmp_path, site):
    folder, codes = tmp_path / "m", {"en": "en_XX", "de": "de_DE", "fr": "fr_XX", "zh": "zh_CN"}
    folder.mkdir()
    train_sentencepiece(folder / "sentencepiece.bpe.model")
    tokenizer = getattr(transformers, kind).from_pretrained(folder)
    options = {"forced_eos_token_id": None, "decoder_start_token_id": END, "max_position_embeddings": 48}
    checkpoint = save_with(tokenizer, folder, "mbart", **options)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    cases, expected = [case for case in SENTENCES if case[2] in codes], []
    for text, source, target in cases:
        tokenizer.src_lang, target_id = codes[source], tokenizer.convert_tokens_to_ids(codes[target])
        key = "forced_bos_token_id" if kind == "MBart50Tokenizer" else "decoder_start_token_id"
        inputs = tokenizer(text, return_tensors="pt")
        [ids] = network.generate(**inputs, **{key: target_id}, max_new_tokens=48, num_beams=beams)
        expected.append((tokenizer.decode(ids, skip_special_tokens=True).strip(), tuple(ids[1:].tolist())))
    # The limit is beyond the decoder's positions.
    queries = [translate(*case, max_new_tokens=1024, beams=beams) for case in cases]
    assert results(engine_for(checkpoint, site), queries) == expected
    assert len(set(expected)) > 3
    assert_only_nmt_runs(checkpoint, site)


def save_t5(folder, tags, are_added=False):
    folder.mkdir()
    ids = {"unk_id": 2, "eos_id": 1, "pad_id": 0, "bos_id": -1}
    train_sentencepiece(folder / "spiece.model", model_type="unigram", user_defined_symbols=tags, **ids)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=0)
    tokenizer.add_tokens(tags if are_added else [], special_tokens=True)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.T5Config(vocab_size=len(tokenizer), **SHAPES["t5"])
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return checkpoint_of(folder, folder.parent)


@pytest.mark.slow
@pytest.mark.parametrize("are_added", [False, True])
def test_madlad_gets_its_target_before_every_sentence(are_added, tmp_path, site):
    checkpoint = save_t5(tmp_path / "m", ["<2fr_CA>", "<2de>", "<2fr>", "<2zh>", "<2zh_Hant>"], are_added)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.weights)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint.weights)
    engine, queries = engine_for(checkpoint, site), [translate(*case) for case in SENTENCES]
    inputs = [tokenizer(f"<2{target}> {text}", return_tensors="pt") for text, _, target in SENTENCES]
    assert [list(p.token_ids) for p in engine.render(queries)] == [i.input_ids[0].tolist() for i in inputs]
    expected = [tuple(network.generate(**one, max_new_tokens=10)[0, 1:].tolist()) for one in inputs]
    assert [ids for _, ids in results(engine, queries)] == expected
    [prompt] = engine.render([translate("The house.\nThe river.")])
    assert prompt.token_ids.count(tokenizer.convert_tokens_to_ids("<2de>")) == 2
    assert_only_nmt_runs(checkpoint, site)


@pytest.mark.parametrize("engine", ["transformers", "nmt"])
@pytest.mark.parametrize("tags", [[">>deu<<", ">>fra<<"], ["__de__", "__fr__"]])
def test_no_engine_runs_a_model_whose_language_token_it_cannot_give(tags, engine, tmp_path, site):
    checkpoint = save_t5(tmp_path / "m", tags, are_added=True)
    with pytest.raises(UserError, match=f"needs a language token such as {tags[0]}"):
        open_engine(Model(path="m", engine=engine), checkpoint, site)


@pytest.mark.parametrize(
    ("text", "language", "room", "pieces"),
    [
        ("Dr. Smith paid 3.50 euros. Why?", "en", 99, ["Dr. Smith paid 3.50 euros.", "Why?"]),
        ("你好。我是谁？", "zh_Hant", 99, ["你好。", "我是谁？"]),
        ("A. 巴黎\n12. 伦敦。北京", "zh", 99, ["A. 巴黎", "12. 伦敦。", "北京"]),
        ("你好。北京。B", "zh", 99, ["你好。", "北京。B"]),
        ("你好。……。北京。", "zh", 99, ["你好。……。", "北京。"]),
        ("Hann kom á 16. öld. Hún fór.", "is", 99, ["Hann kom á 16. öld.", "Hún fór."]),
        ("one two, three four five", "en", 20, ["one two,", "three four five"]),
        ("one two three four", "en", 12, ["one two", "three four"]),
        ("一二三四五六", "zh", 3, ["一二三", "四五六"]),
    ],
)
def test_where_a_text_is_split(text, language, room, pieces):
    assert split_text(text, language, lambda piece: len(piece) <= room).pieces == pieces


@settings(max_examples=500)
@given(
    texts | st.text(), st.sampled_from(["en", "de", "zh", "ja", "ar", "th", "ace_Arab"]), st.integers(0, 40)
)
def test_splitting_loses_no_character_and_no_line(text, language, room):
    split = split_text(text, language, lambda piece: len(piece) <= room)
    assert all(piece == piece.strip() and 0 < len(piece) <= max(room, 1) for piece in split.pieces)
    rejoined = "".join(
        gap + piece for gap, piece in zip(split.gaps_in("en"), [*split.pieces, ""], strict=True)
    )
    assert ["".join(line.split()) for line in rejoined.splitlines()] == [
        "".join(line.split()) for line in text.splitlines()
    ]
