"""A Main for tests. It runs each frame as code, and answers with its last value or its exception."""

import ast
import asyncio

import greenlet
import pydantic


def warm():
    class Model(pydantic.BaseModel):
        name: str
        email: pydantic.EmailStr

    Model(name="a", email="a@example.com").model_dump_json()
    Model.model_json_schema()


def serve(channel):
    scope = {"channel": channel, "__name__": "snippet", "asyncio": asyncio, "greenlet": greenlet}
    while True:
        body = ast.parse(channel.receive()).body
        last = body.pop().value if body and isinstance(body[-1], ast.Expr) else ast.Constant(None)
        try:
            exec(compile(ast.Module(body, []), "snippet", "exec"), scope)
            value = ast.fix_missing_locations(ast.Expression(last))
            answer = str(eval(compile(value, "snippet", "eval"), scope))
        except MemoryError:
            raise
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        channel.send(answer.encode())
