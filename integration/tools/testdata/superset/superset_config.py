SECRET_KEY: str = "only for a test, and long enough to be taken"
WTF_CSRF_ENABLED: bool = False
TALISMAN_ENABLED: bool = False
