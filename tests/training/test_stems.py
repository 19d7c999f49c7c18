import pytest

from streamseg.errors import InputError
from streamseg.training.stems import read_stems, write_manifest


def rewritten(manifest, change):
    path = manifest.with_name("other.csv")
    path.write_bytes(change(manifest.read_text()).encode())
    return [path]


def test_a_group_of_each_kind_is_held_out_unless_the_manifest_chooses(manifest):
    assert [s.path.stem for s in read_stems([manifest]) if s.held_out] == ["speech1", "music1", "noise1"]
    chosen = rewritten(manifest, lambda text: text.replace("group", "group,split").replace(",music3", ",music3,Dev"))
    assert [s.path.stem for s in read_stems(chosen) if s.held_out] == ["speech1", "music3", "noise1"]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: "\ufeffMy stems\n\n" + text.replace("path,kind", '"Path", "Kind"').replace(",speech,", ",Speech,"),
        lambda text: text.replace(",", "\t").replace("\n", "\n\t\t\n"),
    ],
)
def test_a_manifest_from_a_spreadsheet_reads_the_same(manifest, change):
    assert read_stems(rewritten(manifest, change)) == read_stems([manifest])


def test_a_written_manifest_reads_back(manifest):
    stems = read_stems([manifest])
    write_manifest(copy := manifest.with_name("copy.csv"), stems)
    assert [(s.path, s.kind, s.held_out) for s in read_stems([copy])] == [(s.path, s.kind, s.held_out) for s in stems]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("path,", "file,", "path and kind"),
        (",music,", ",musak,", "line 6: the kind 'musak'"),
        ("noise2.opus", "absent.opus", "line 12: there is no file"),
        (",noise,", ",rir,", "noise is needed"),
    ],
)
def test_a_mistake_is_named(manifest, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_stems(rewritten(manifest, lambda text: text.replace(old, new)))
