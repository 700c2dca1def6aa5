from pathlib import Path

import pytest

from nextspeaker import Engine, InvalidInputError
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker.authoring.config.schema import engine_config
from nextspeaker_service.config.schema import server_config
from support.conversations import yaml_of
from support.processes import nextspeaker


def test_the_environment_overrides_the_file(monkeypatch):
    Path("c.yaml").write_text("providers: {Local: {retries: 1, model: m}}")
    monkeypatch.setenv("NEXTSPEAKER__PROVIDERS__LOCAL__RETRIES", "7")
    monkeypatch.setenv("NEXTSPEAKER__AUTH__API_KEYS", "true")
    monkeypatch.setenv("NEXTSPEAKER__TENANTS__ACME__GRAPHS", '["a", "b"]')
    config = engine_config(file := ConfigFile("c.yaml"))
    assert (config.providers["Local"].retries, config.providers["Local"].model) == (7, "m")
    assert (server_config(file).auth.api_keys, config.tenant("acme").graphs) == (True, ("a", "b"))


def test_a_variable_is_text_unless_it_is_a_json_list_or_mapping(monkeypatch):
    monkeypatch.setenv("NEXTSPEAKER", "not an override")
    monkeypatch.setenv("NEXTSPEAKER__PROVIDERS__LOCAL__MODEL", "3.5")
    monkeypatch.setenv("NEXTSPEAKER__SERVER__LISTEN", "[::1]:50051")
    monkeypatch.setenv("NEXTSPEAKER__TENANTS__ACME__GRAPHS", "desk")
    monkeypatch.setenv("NEXTSPEAKER__TENANTS", '{"Big": {"max_running": 3}}')
    file = ConfigFile({"tenants": {"replaced": {}}})
    engine, server = engine_config(file), server_config(file)
    assert (engine.providers["local"].model, server.server.listen) == ("3.5", "[::1]:50051")
    assert (list(engine.tenants), engine.tenant("acme").graphs) == (["Big", "acme"], ("desk",))
    assert server.caps("Big").max_running == 3


def test_a_variable_for_one_key_amends_that_for_its_mapping(monkeypatch):
    monkeypatch.setenv("NEXTSPEAKER__TENANTS__ACME__MAX_WATCHERS", "4")
    monkeypatch.setenv("NEXTSPEAKER__TENANTS", '{"Acme": {"max_running": 3}}')
    monkeypatch.setenv("NEXTSPEAKER__AUTH", "")
    monkeypatch.setenv("NEXTSPEAKER__AUTH__API_KEYS", "true")
    monkeypatch.setenv("nextspeaker__auth__api_keys", "false")
    server = server_config(ConfigFile(None))
    caps = server.caps("Acme")
    assert (list(server.tenants), caps.max_running, caps.max_watchers) == (["Acme"], 3, 4)
    assert server.auth.api_keys


async def test_mistakes_in_the_engines_keys_and_the_servers_are_reported_together():
    Path("c.yaml").write_text("replica: {connections: lots}\nauth: {api_key: true}")
    result = await nextspeaker("serve", "--config", "c.yaml")
    assert (result.err.count("c.yaml:1: "), result.err.count("c.yaml:2: ")) == (1, 1)


@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        ("AUHT__API_KEYS", "c.yaml: unknown key 'auht'; did you mean 'auth'"),
        ("REPLICA__CONNECTIONS", "c.yaml: replica.connections cannot be 'true'"),
    ],
)
def test_a_mistake_in_a_variable_is_reported_with_no_line(monkeypatch, variable, cause):
    Path("c.yaml").write_text("replica:\n  connections: 2")
    monkeypatch.setenv(f"NEXTSPEAKER__{variable}", "true")
    with pytest.raises(InvalidInputError, match=cause):
        Engine(config="c.yaml")


async def test_one_file_can_hold_it_all(servers, tmp_path):
    (folder := tmp_path / "etc" / "graphs").mkdir(parents=True)
    (folder / "test.yaml").write_text(yaml_of({"a": ["x"]}))
    (tmp_path / "etc" / "c.yaml").write_text("server: {graphs: graphs}")
    server = await servers.start("--config", "etc/c.yaml")
    assert [it.name for it in await server.client.list_graphs()] == ["test"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("auth: {api_key: true}", "c.yaml:1: unknown key 'api_key'; did you mean 'api_keys'?"),
        ("tenants:\n  a: {max_running: lots}", "c.yaml:2: tenants.a.max_running cannot be 'lots'"),
        ("tenants: {a: {tools: x}}", "unknown tool 'x'"),
        ("auth: {jwt: {}}", "auth.jwt needs one key"),
        ("auth: {jwt: }", "auth.jwt needs one key"),
        ("auth: {jwt: {secret_env: UNSET}}", "auth.jwt.secret_env: UNSET is unset"),
        ("auth: {jwt: {public_key_file: c.yaml}}", "it is not a PEM public key"),
        ("auth: {jwt: {secret_env: A, jwks_url: 'https://[::1]'}}", "give just one of"),
        ("auth: {jwt: {jwks_url: 'file:///CANARY'}}", "jwks_url is not an https:// URL"),
        ("providers: {a: {api_key_env: sk-CANARY}}", "providers.a.api_key_env is not the name"),
        ("server: {tls: {cert_file: c.yaml, key_file: c.yaml}}", "not a PEM certificate"),
        ("server: {listen: '0.0.0.0:0'}", "set `auth` in the config, or pass --allow-unauth"),
        ("telemetry: {metrics: 9464}", "write HOST:PORT"),
    ],
)
async def test_a_mistake_stops_the_server_with_the_key_and_the_cause(monkeypatch, text, cause):
    Path("c.yaml").write_text(text)
    if "listen" not in text:
        monkeypatch.setenv("NEXTSPEAKER__SERVER__LISTEN", "127.0.0.1:0")
    result = await nextspeaker("serve", "--config", "c.yaml")
    assert (result.code, cause in result.err, "CANARY" in result.err) == (2, True, False), (
        result.err
    )
