"""How analysis says that an op must stay as it is."""


class Refusal(Exception):
    """The op cannot be transformed safely. The message is the reason, for `tdx explain`."""
