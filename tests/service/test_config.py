from pathlib import Path

import pytest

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
