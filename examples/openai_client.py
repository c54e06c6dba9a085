"""Tenon's server through the `openai` package and through instructor. Start `python -m workflows.serve` first.

TENON_API_KEY=$(python -m workflows.serve keys owner) python examples/openai_client.py [URL]
"""

import os
import sys

import instructor
from openai import OpenAI
from pydantic import BaseModel, Field

url = sys.argv[1] if len(sys.argv) > 1 else "http://localhost:8000"
client = OpenAI(base_url=f"{url}/v1", api_key=os.environ["TENON_API_KEY"])
messages = [{"role": "user", "content": "Ada lives in London."}]


class Home(BaseModel):
    city: str = Field(json_schema_extra={"x-verbatim": True})


answer = client.chat.completions.parse(model="tenon", messages=messages, response_format=Home)
print(answer.choices[0].message.parsed)

print(instructor.from_openai(client).create(model="tenon", messages=messages, response_model=Home))
