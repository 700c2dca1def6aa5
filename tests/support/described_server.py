"""Calls over HTTP that fail unless both sides keep to the server's /openapi.json."""

import copy
import json
from urllib.parse import quote

from jsonschema import Draft202012Validator
from yarl import URL


class DescribedServer:
    """`answered` has the name and the status of every call so far."""

    def __init__(self, http, document):
        self._http, self._components = http, copy.deepcopy(document["components"])
        self.operations = {
            operation["operationId"]: (method, path, operation)
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
        }
        self.answered = set()
        # The document leaves room for later versions' fields, but must have all of today's.
        for schema in self._components["schemas"].values():
            if "properties" in schema:
                schema["additionalProperties"] = False

    def check(self, value, schema):
        formats = Draft202012Validator.FORMAT_CHECKER
        whole = {**schema, "components": self._components}
        Draft202012Validator(whole, format_checker=formats).validate(value)
        return value

    async def call(self, name, status=200, /, headers=None, **fields):
        method, path, operation = self.operations[name]
        if method == "post":
            self.check(fields, operation["requestBody"]["content"]["application/json"]["schema"])
            response = await self._http.post(path, json=fields, headers=headers)
        else:
            response = await self._http.get(self._url(path, operation, fields), headers=headers)
        assert response.status == status, await response.text()
        self.answered.add((name, status))
        return await self._read(response, operation["responses"][str(status)])

    def _url(self, path, operation, fields):
        parameters, query = {it["name"]: it for it in operation["parameters"]}, {}
        for name, value in fields.items():
            self.check(value, parameters[name]["schema"])
            if parameters[name]["in"] == "path":
                path = path.replace(f"{{{name}}}", quote(value, safe=""))
            elif parameters[name].get("style") == "deepObject":
                query |= {f"{name}[{key}]": it for key, it in value.items()}
            else:
                query[name] = value if isinstance(value, str) else json.dumps(value)
        return URL(path, encoded=True).with_query(query)

    async def _read(self, response, described):
        if "$ref" in described:
            described = self._components["responses"][described["$ref"].rpartition("/")[2]]
        assert all(name in response.headers for name in described.get("headers", ()))
        if "*/*" in (content := described.get("content", {"*/*": {}})):
            return await response.read()
        media = content[response.content_type]
        if response.content_type == "application/json":
            return self.check(await response.json(), media["schema"])
        lines = (await response.text()).splitlines()
        items = [json.loads(it.removeprefix("data: ")) for it in lines if it.startswith("data: ")]
        return [self.check(item, media["x-data-schema"]) for item in items]
