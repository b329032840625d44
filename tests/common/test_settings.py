import pytest

from benchrefresh import InputError, status


@pytest.mark.parametrize(
    ("params", "panel", "message"),
    [
        ({"expnad": None}, {}, r"params.yaml: `expnad` is not a setting. Did you mean `expand`\?"),
        ({"expand": {"model": "openai/x", "option": 9}}, {}, r"expand: .*Did you mean `options`"),
        ({"expand": {"model": "opnai/x"}}, {}, "Did you mean `openai`"),
        ({"panel": "v2"}, {}, "Choose from: v1"),
        ({"sources": [{"path": "nowhere"}]}, {}, "nowhere: no such file or folder"),
        ({"sources": [{"path": "a", "dataset": "b"}]}, {}, r"sources\[0\]: give either"),
        ({"verify": {"model": "gemini/x"}}, {}, "GEMINI_API_KEY"),
        ({"verify": {"model": "hf/./nothing"}}, {}, "no config.json"),
        ({}, {"max_corect": 1}, "v1.yaml: .*Did you mean `max_correct`"),
        ({}, {"max_correct": -1}, "max_correct"),
        ({}, {"max_correct": True}, "max_correct"),
        ({}, {"protocol": "caht"}, "Did you mean `chat`"),
        ({}, {"members": []}, "members"),
        ({}, {"members": [{"answrs": "x"}]}, r"members\[0\]: .*Did you mean `answers`"),
        ({}, {"members": [{"answers": "nowhere"}]}, "no such file or folder"),
        ({}, {"members": [{"model": "hf/x"}, {"model": "hf/x"}]}, "2 members are called"),
        (
            {},
            {"max_correct": 0, "members": [{"model": "gemini/x", "protocol": "mmlu-original"}]},
            "Give this member `protocol: chat`",
        ),
    ],
)
def test_bad_settings_stop_the_run_before_any_call(full_project, server, params, panel, message):
    full_project.params |= params
    full_project.panel |= panel
    with pytest.raises(InputError, match=message):
        full_project.run()
    assert server.calls == []


@pytest.mark.parametrize(
    "member",
    [{"api_key": "sk-hush"}, {"api_key_env": "sk-hush"}, {"base_url": "http://me:sk-hush@127.0.0.1/v1"}],
)
def test_a_secret_in_a_panel_is_refused_and_not_echoed(project, member):
    project.panel["members"] = [{"model": "openai/x", **member}]
    with pytest.raises(InputError) as raised:
        project.run()
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("text", ["panel: v1\npanel: v2\n", "panel: v1\nsources: [a\n"])
def test_broken_yaml_names_its_line(project, text):

    (project.root / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=r"params.yaml, line \d: not valid YAML"):
        status(project.root)
