"""The workload on Pydantic AI."""

import asyncio
import sys

from driver import Receipt, drive, order_total
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

model = OpenAIChatModel("instant", provider=OpenAIProvider(base_url=sys.argv[-1], api_key="none"))
agent = Agent(model, output_type=Receipt, tools=[order_total])


async def run(prompt: str) -> Receipt:
    receipt: Receipt = (await agent.run(prompt)).output
    return receipt


asyncio.run(drive(run))
