"""The workload on LangGraph's prebuilt agent, with its SQLite checkpointer if --checkpoint."""

import asyncio
import sys
import uuid
from contextlib import nullcontext
from tempfile import TemporaryDirectory

from driver import Receipt, drive, order_total
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def main(folder: str) -> None:
    model = ChatOpenAI(model="instant", base_url=sys.argv[-1], api_key="none")
    stored = AsyncSqliteSaver.from_conn_string(f"{folder}/checkpoints.db")
    async with stored if "--checkpoint" in sys.argv else nullcontext() as checkpointer:
        agent = create_agent(
            model, [order_total], response_format=Receipt, checkpointer=checkpointer
        )

        async def run(prompt: str) -> Receipt:
            state = await agent.ainvoke(
                {"messages": [{"role": "user", "content": prompt}]},
                {"configurable": {"thread_id": str(uuid.uuid4())}},
            )
            receipt: Receipt = state["structured_response"]
            return receipt

        await drive(run)


with TemporaryDirectory() as folder:
    asyncio.run(main(folder))
