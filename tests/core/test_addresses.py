import pytest

from workflows.core.privacy import hide_addresses


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("The server at http://gpu7:8000/v1 answered 500.", "The server at [address] answered 500."),
        ("Cannot reach postgresql://ada@db/tenon.", "Cannot reach [address]."),
        ("Connect call failed ('10.2.0.7', 443)", "Connect call failed ('[address]', 443)"),
        ("无法连接orders.shop.internal，请重试", "无法连接[address]，请重试"),
        ("redis:6379 and [fd00::1]:80 refused", "[address] and [address] refused"),
        ("HTTPConnectionPool(host='orders', port=80)", "HTTPConnectionPool(host='[address]', port=80)"),
    ],
)
def test_an_address_is_hidden(text, hidden):
    assert hide_addresses(text) == hidden


@pytest.mark.parametrize("text", ["At 12:30, see models.yaml (v2.26.1).", "qwen2.5:14b", "Qwen/Qwen2.5-7B-Instruct"])
def test_other_words_stay(text):
    assert hide_addresses(text) == text
