"""The stand-ins for arrays, numbers and containers that a converted function runs on."""
