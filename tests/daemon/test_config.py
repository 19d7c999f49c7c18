import pytest

from streamseg.daemon.alarms.rules import Rule
from streamseg.daemon.loading import MAX_CONFIG_BYTES, ConfigError, load_config
from tests.daemon.harness import source, table
from tests.support import CLIP, ROOT, run

URL = "http://127.0.0.1:8000/fm1"
FM1 = source("fm1", URL)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "c.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "c.toml")

    return load


def test_defaults(load, tmp_path):
    config = load(FM1)
    assert (config.http.address, config.output.retention_days) == (("127.0.0.1", 9470), None)
    assert config.sources["fm1"].folder == tmp_path / "timelines" / "fm1"
    rules = config.sources["fm1"].rules
    assert rules["dead_air"] == Rule({"below": 30, "labels": 120}, 10, -40, ("noise", "silence"))
    others = {name: (rule.trip_s, rule.clear_s) for name, rule in rules.items() if name != "dead_air"}
    assert others == {
        "source_down": ({"down": 30}, 10),
        "leg_dead": ({"leg_dead": 30}, 10),
        "out_of_phase": ({"out_of_phase": 30}, 10),
        "stuck": ({"stuck": 60}, 10),
        "clipping": ({"clipping": 30}, 10),
    }


def test_alarms_are_laid_over_each_other_key_by_key(load):
    shared = table("[alarm.dead_air]", below_dbfs=-50) + table("[alarm.leg_dead]", enabled=False)
    own = table("[source.alarm.dead_air]", below_s=5, labels=[]) + table("[source.alarm.leg_dead]", enabled=True)
    one, other = (each.rules for each in load(shared + FM1 + own + source("fm2", URL)).sources.values())
    assert one["dead_air"] == Rule({"below": 5}, 10, -50)
    assert other["dead_air"] == Rule({"below": 30, "labels": 120}, 10, -50, ("noise", "silence"))
    assert ("leg_dead" in one, "leg_dead" in other) == (True, False)


def test_a_filter_finds_names_in_any_letter_case_and_spelling_of_accents(load):
    target = table("[[notify]]", command=["x"], sources=["cafe\u0301\xa0fm"], alarms=["Stuck"])
    [loaded] = load(source("Café FM", URL) + FM1 + target).notify
    assert (loaded.sources, loaded.alarms) == (["Café FM"], ["stuck"])


def test_a_file_from_windows_reads_the_same(load):
    assert load("\ufeff" + FM1.replace("\n", "\r\n")).sources["fm1"].spec == load(FM1).sources["fm1"].spec


def test_credentials_fill_a_part_of_a_url_or_all_of_it(load, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "password").write_text("p@ss/w#rd\n")
    (tmp_path / "whole").write_text(f"{URL}?key=a%20b\n")
    sources = load(source("a", "http://me:${password}@127.0.0.1/a") + source("b", "${whole}")).sources
    assert [each.spec.url for each in sources.values()] == ["http://me:p%40ss%2Fw%23rd@127.0.0.1/a", f"{URL}?key=a%20b"]


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("", "source: needs one or more [[source]]"),
        (FM1.replace("[[source]]", "[source]"), "source: needs one or more [[source]]"),
        ("source = [1]", "source[1]: must be a table"),
        (FM1 + "chanel = 1", "source[1].chanel (in 'fm1'): unknown key; did you mean channel?"),
        (FM1 + "[Output]", "Output: unknown key; did you mean output?"),
        (FM1 + table("[source.alarm.dead_air]", x=1), "source[1].alarm.dead_air.x (in 'fm1'): unknown key; known here"),
        (FM1 + source("FM1", URL), "source[2].name (in 'FM1'): an earlier source"),
        (source("../x", URL), "source[1].name (in '../x'): names a folder"),
        (source("a\nb", URL), "source[1].name (in 'a\\nb'): names a folder"),
        ('[[source]]\nname = "a"', "source[1].url (in 'a'): is missing"),
        (source("a", ""), "source[1].url (in 'a'): the url is empty"),
        (FM1 + table("[[notify]]", url="nosuch://SECRET"), "notify[1].url: is not a URL that Apprise can send to"),
        (FM1 + table("[[notify]]", command=["x"], sources=["fm2"]), "notify[1].sources: no source is named 'fm2'; did"),
        (FM1 + table("[[notify]]", command=["x"], alarms=["dead air"]), "notify[1].alarms: no alarm is named"),
        (FM1 + table("[[notify]]", command=["x"], alarms="stuck"), "notify[1].alarms: must be a list"),
        (FM1 + table("[[notify]]", command=["x"], sources=[]), "notify[1].sources: is empty"),
        (source("a", "-"), "source[1].url (in 'a'): the daemon does not read standard input"),
        (source("a", "ftp://me:hunter2@127.0.0.1/"), "source[1].url (in 'a'): ftp:// is not"),
        (source("a", "me:hunter2@127.0.0.1/a"), "source[1].url (in 'a'): must start with a protocol"),
        (source("a", "${nowhere}"), "source[1].url (in 'a'): ${nowhere} needs LoadCredential"),
        (FM1 + "speed = 2", "source[1].speed (in 'fm1'): only a recording"),
        (FM1 + 'channel = "1"', "source[1].channel (in 'fm1'): must be a whole number"),
        (FM1 + "delay_s = nan", "source[1].delay_s (in 'fm1'): must be a finite number"),
        (FM1 + 'model = "nope"', "source[1].model (in 'fm1'): "),
        (FM1 + 'ca_file = "nope"', "source[1].ca_file (in 'fm1'): "),
        (FM1 + table("[output]", retention_days=0), "output.retention_days: must be greater"),
        (FM1 + table("[http]", listen="9470"), "http.listen: must be a host and a port"),
        (FM1 + table("[http]", listen="0.0.0.0:9470"), "http.token: is required"),
        (FM1 + table("[http]", token="hunter2"), "http.token: must have at least"),
        (FM1 + table("[alarm.a]", labels=["musik"], labels_s=1), "alarm.a.labels: 'musik' is not one of"),
        (FM1 + table("[alarm.a]", below_dbfs=-30), "alarm.a.below_s: is missing"),
        (FM1 + table("[alarm.deadair]", enabled=False), "alarm.deadair: needs a condition"),
        (FM1 + table("[[notify]]", command="page hunter2"), "notify[1].command: must be a list"),
        (FM1 + table("[[notify]]", webhook="file:///hunter2"), "notify[1].webhook: must be an http"),
        (FM1 + "[[notify]]", "notify[1]: needs one of url"),
        (FM1 + "channel = ", "is not valid TOML"),
        (FM1.encode("utf-16"), "is not UTF-8"),
        pytest.param("a = " + "[" * 5000, "is nested too deeply", id="deep"),
        pytest.param("#" * (MAX_CONFIG_BYTES + 1), "is larger than", id="large"),
    ],
)
def test_each_mistake_is_named_by_its_key(load, text, mistake):
    with pytest.raises(ConfigError) as caught:
        load(text)
    [line] = caught.value.mistakes
    assert f"c.toml: {mistake}" in line
    assert "hunter2" not in line


def test_check_lists_all_mistakes_and_exits_with_2(tmp_path):
    (config := tmp_path / "c.toml").write_text(table("[http]", port=1) + FM1 + "speed = 0\n" + source("fm1", URL))
    result = run("serve", "--config", config, "--check")
    assert result.returncode == 2
    keys = [line.split(": ")[2].split()[0] for line in result.stderr.splitlines()]
    assert keys == ["http.port", "source[1].speed", "source[2].name"]


def test_check_looks_for_files_and_programs_and_creates_nothing(tmp_path):
    (config := tmp_path / "c.toml").write_text(source("a", "a.opus") + table("[[notify]]", command=["./page"]))
    result = run("serve", "--config", config, "--check")
    assert (result.returncode, "source[1].url" in result.stderr, "notify[1].command" in result.stderr) == (
        2,
        True,
        True,
    )
    (tmp_path / "a.opus").symlink_to(CLIP)
    (tmp_path / "page").touch(0o755)
    result = run("serve", "--config", config, "--check")
    assert (result.returncode, result.stdout) == (0, f"{config}: OK, 1 source and 1 alarm target\n")
    assert not (tmp_path / "timelines").exists()


def test_check_can_leave_credentials_unread(tmp_path):
    text = table("[http]", token="${t}") + table("[[notify]]", webhook="http://${host}:${port}/${key}")
    (config := tmp_path / "c.toml").write_text(text + source("a", "${url}") + source("b", "http://me:${p}@127.0.0.1/"))
    assert run("serve", "--config", config, "--check", "--no-credentials").returncode == 0
    assert run("serve", "--config", config, "--no-credentials").returncode == 2


def test_the_example_is_valid_with_every_suggestion_switched_on(load, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "http-token").write_text("a long token")
    (tmp_path / "alarm-webhook").write_text("http://127.0.0.1/example-hook")
    (tmp_path / "mail-password").write_text("p@ssword")
    lines = (ROOT / "systemd" / "streamseg.toml").read_text().splitlines(keepends=True)
    assert list(load("".join(lines)).sources) == ["fm1"]
    config = load("".join(line[2:] if line[:2] == "# " and not line[2].isupper() else line for line in lines))
    assert (list(config.sources), len(config.notify)) == (["fm1", "studio"], 3)
