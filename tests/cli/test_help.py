from tests.support import run


def test_everyday_commands_come_first_and_model_building_has_its_own_panel():
    everyday, models = run("--help", check=True).stdout.split("Build and judge models:")
    assert all(f"\n  {name} " in everyday for name in ("segment", "listen", "serve", "report", "cues", "incidents"))
    assert all(f"\n  {name} " in models for name in ("train", "evaluate", "build"))
