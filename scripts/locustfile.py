"""Load for a Tenon server: each user extracts from a text that nobody has sent before, then waits 5 s.

    locust -f scripts/locustfile.py --headless -u 200 -r 20 -t 10m -H http://127.0.0.1:8000

TENON_KEYS holds API keys, with spaces between them, for the users to take in turn. Locust exits with 1 unless 99.7%
of the requests are answered 2xx and the 95th percentile is under 1.2 s.
"""

import itertools
import os
import uuid

from locust import FastHttpUser, constant, events, task

KEYS = itertools.cycle(os.environ.get("TENON_KEYS", "").split() or [None])


class Extractor(FastHttpUser):
    wait_time = constant(5)

    def on_start(self):
        self.headers = {"Authorization": f"Bearer {key}"} if (key := next(KEYS)) else {}

    @task
    def extract(self):
        order = uuid.uuid4().hex
        body = {"text": f"你好，我的订单 {order} 三天了还没有发货，请尽快处理。", "schema": "order_id:verbatim"}
        with self.client.post("/v1/extract", json=body, headers=self.headers, catch_response=True) as response:
            if response.status_code != 200:
                response.failure(f"status {response.status_code}")
            elif response.json()["value"]["order_id"] != order:
                response.failure("another text's value")


@events.quitting.add_listener
def judge(environment, **_):
    total = environment.stats.total
    is_met = total.num_requests and total.fail_ratio <= 0.003 and total.get_response_time_percentile(0.95) < 1200
    environment.process_exit_code = 0 if is_met else 1
