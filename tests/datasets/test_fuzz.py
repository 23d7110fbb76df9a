"""Fuzz tests: any input gives a result or an InputError. FUZZ_EXAMPLES sets the number of examples."""

import os
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_course_readers import RCV1_TOKENS
from test_reuters import SGML

import workbench
from workbench.core.errors import InputError
from workbench.tui.form_state import ExperimentDraft

pytestmark = pytest.mark.slow

SEED_FILES = {
    "t.csv": b'Title\n\nid;x;text;y\n1;1,5;"a ""b"" c";yes\n2;NA;d e f;no\n3;2.000,5;g;yes\n',
    "u.csv": b"1,2.5,a\n3,4,b\n5,6,a\n",
    "t.svm": b"+1 1:0.5 3:1 # c\n-1,2 qid:1 2:1e3\n",
    "t.tab": b'k\tx\ts\nd\tc\ts\nclass\t\tm\np\t1\t"a\nq\t2\tb"\n',
    "two.csv": b",A,,y\n,u,v,\n1,2,3,p\n2,4,5,q\n3,6,7,p\n",
    "labels.txt": b"__label__a one two\n__label__b three\n",
    "u.arff": b"@relation r\n@attribute a real\n@attribute c {n y}\n@data\n1 n,{2} % c\n{0 2,1 y},{3}\n",
    "t.arff": b"@relation r\n@attribute 'a b' real\n@attribute s string\n@attribute c {n,y}\n@data\n1,'x',n\n{0 2,2 y}\n",
    "t.jsonl": b'{"x": 1, "t": "a", "y": ["u"]}\n{"x": 2.5, "t": null, "y": ["v", "u"]}\n',
    "tokens.dat": RCV1_TOKENS.encode(),
    "one.txt": b"7\tCCAT MCAT\toil price\n1\tGCAT\tvote\n",
    "raw.txt": b"0|2|1|490234|1|3|0,133\n1|3|2|0|0|0|0,7\n",
    "t.sgm": SGML,
    "t.toml": b'data.source = "lung"\n[model]\nalpha = [1, 2]\n[[case]]\nlabel = "a"\n[[check]]\nauc = [1, 1]\nwhere.seed = 1\n',
}
INSERTIONS = [
    *(bytes([byte]) for byte in b"\n\r\t ,;:|\"'{}[]%#@?.-+e019=\x00\xff"),
    b"1e999",
    b"nan",
    b"9" * 25,
    "é−".encode(),
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from([b"", *INSERTIONS])), min_size=1, max_size=5
)
fuzz_settings = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "40")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
directory_numbers = count()


@pytest.mark.parametrize("name", SEED_FILES)
@fuzz_settings
@given(EDITS)
def test_corrupt_file_loads_or_raises_input_error(write_file, name, edits):
    content = SEED_FILES[name]
    for relative_position, length, insertion in edits:
        start = int(relative_position * len(content))
        deleted_length = length if length < 7 else 0  # about half of the edits only insert
        content = content[:start] + insertion + content[start + deleted_length :]
    directory = next(directory_numbers)
    write_file(f"{directory}/topics.qrels", "CCAT 7 1\nGCAT 1 1\n")
    path = write_file(f"{directory}/{name}", content)
    with suppress(InputError):
        if name.endswith(".toml"):
            assert workbench.configure(path).get_configs()
        else:
            summary = workbench.survey(path, set={"features.stem": False, "features.stopwords": "none"})
            assert len(workbench.table(summary, "overview"))
            assert len(summary.dataset) == len(summary.target.codes)


@fuzz_settings
@given(
    st.sampled_from(["model.C", "split.train_size", "seed", "data.positive", "tune.keys", "data.priors"]),
    st.text('0123456789.,%x+-e" /', max_size=12),
)
def test_form_field_accepts_arbitrary_text(key, text):
    draft = ExperimentDraft(workbench.configure(data="discrete-source")).with_edit(key, text)
    assert draft.build_fields(has_text=False)
    assert draft.experiment.get_configs()
