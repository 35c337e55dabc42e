"""Converting tagging schemes to BIO."""

from hypothesis import given, settings
from hypothesis import strategies as st

from axolotl_ppcl import read_examples
from axolotl_ppcl.data.spans import decode_bio_tags, encode_bio_tags
from axolotl_ppcl.data.tags import create_bio_converter
from tests.support.files import get_slots, write_file


@given(st.lists(st.sampled_from(["O", "B-a", "I-a", "B-b", "I-b"]), min_size=1))
def test_bilou_converts_to_bio(tags):
    spans = decode_bio_tags(tags)
    bilou = encode_bio_tags(spans, len(tags))
    for label, start, end in spans:
        bilou[end - 1] = f"{'U' if end - start == 1 else 'L'}-{label}"
    assert decode_bio_tags(create_bio_converter(set(bilou))(bilou)) == spans


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["O", "B-xa", "I-xa", "B-y-z", "I-y-z"]), min_size=1))
def test_lower_case_and_suffix_tags_convert_to_bio(tags):
    spans = decode_bio_tags(tags)
    bio = encode_bio_tags(spans, len(tags))
    for variant_tags in ([tag.lower() for tag in bio], [tag if tag == "O" else f"{tag[2:]}-{tag[0]}" for tag in bio]):
        assert decode_bio_tags(create_bio_converter(set(variant_tags))(variant_tags)) == spans


def test_bare_labels_with_affix_like_names_are_kept(tmp_path):
    path = write_file(tmp_path, "a.csv", "text,tags,intent\na b c,plan_B O e-mail,i")
    assert get_slots(read_examples(path)[0]) == [("plan_B", "a"), ("e-mail", "c")]
