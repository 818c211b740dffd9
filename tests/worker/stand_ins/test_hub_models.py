"""Pretrained models from Hugging Face, with the real libraries."""

import json

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, with_own_data

TINY = {"model_type": "bert", "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}

FINE_TUNING = """\
import torch
from torch import nn
from transformers import AdamW, BertModel, BertTokenizer

tokenizer, encoder = BertTokenizer.from_pretrained("pretrained"), BertModel.from_pretrained("pretrained")
assert encoder.config.hidden_size == 32 and tokenizer("a")["input_ids"][::2] == [101, 102]
head = nn.Linear(32, 2)
optimizer = AdamW([*encoder.parameters(), *head.parameters()], lr=0.003)
for step in range(60):
    labels = torch.randint(2, (8,))
    batch = tokenizer([("dull", "a fine film")[each] for each in labels], padding=True, return_tensors="pt")
    h = encoder(**batch).last_hidden_state.mean(1).tanh()
    h *= 2
    loss = nn.functional.cross_entropy(head(h), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
"""


def test_a_folder_without_weights_keeps_its_own_settings(workshop):
    report = mend(workshop, {"train.py": FINE_TUNING, "pretrained/config.json": json.dumps(TINY)})
    assert_repaired(report, "its weights were random", "A made-up vocabulary", "transformers.AdamW")


def test_models_that_are_asked_for_by_name_have_their_true_sizes(workshop):
    setup = """
        import timm
        from transformers import AutoConfig, BertConfig
        from transformers.configuration_bert import BertConfig as AtItsOldPlace
        from transformers.tokenization_auto import AutoTokenizer

        assert AtItsOldPlace is BertConfig
        sizes = {"bert-large-cased": (1024, 28996), "roberta-base": (768, 50265), "gpt2": (768, 50257)}
        for name, (width, words) in sizes.items():
            settings, tokenizer = AutoConfig.from_pretrained(name), AutoTokenizer.from_pretrained(name)
            assert (settings.hidden_size, settings.vocab_size, len(tokenizer)) == (width, words, words)
            assert tokenizer.decode(tokenizer.encode("a film"), skip_special_tokens=True) == "a film"
        assert timm.create_model("test_resnet", pretrained=True).num_classes == 1000
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "roberta-base", "timm/test_resnet")


def test_a_model_whose_files_are_there_is_loaded_from_them(workshop):
    setup = f"""
        from transformers import AutoModel, BertConfig, BertModel

        saved = BertModel(BertConfig(**{TINY}, vocab_size=9, intermediate_size=8))
        saved.save_pretrained("my-bert")
        assert AutoModel.from_pretrained("my-bert").pooler.dense.weight.equal(saved.pooler.dense.weight)
    """
    report = mend(workshop, with_own_data(setup))
    assert_repaired(report)
    assert not [each for each in report.substitutions if "my-bert" in each]


def test_a_model_of_an_unknown_family_gets_a_reason_that_says_where_to_put_it(workshop):
    report = mend(workshop, with_own_data('import transformers\ntransformers.AutoModel.from_pretrained("lab/own")'))
    assert report.verdict == "failed" and "GRADMEND_WEIGHTS_DIR" in report.reason
