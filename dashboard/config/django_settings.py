"""Django's settings. They follow from the flags in dashboard/config/flags.py, DATABASE_URL and REDIS_URL."""

import ssl
from datetime import timedelta
from pathlib import Path

from dashboard.config import choice, storage

_choice = choice.current()
JUSTRIGHT = _choice.options
SITE = _choice.site
DATA_DIR = _choice.data_dir

# A wheel holds these folders inside the package, and a checkout beside it.
_package = Path(__file__).resolve().parent.parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

DEBUG = False
SECRET_KEY = storage.secret_key(_choice)
ALLOWED_HOSTS = SITE.host_names
CSRF_TRUSTED_ORIGINS = [SITE.public_origin] if SITE.public_origin else []
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **{source: ["'none'"] for source in ("default-src", "base-uri", "frame-ancestors")},
        **{source: ["'self'"] for source in ("script-src", "style-src", "connect-src")},
        "img-src": ["'self'", "data:"],
        # A form that is sent after the session has ended is redirected to the provider.
        "form-action": ["'self'", *(["https:"] if SITE.auth in ("oidc", "proxy") else [])],
    }
}
if SITE.behind_tls:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # Under a base path the host is shared, and its subdomains are not Justright's to decide on.
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = SITE.base_path == "/"
    SILENCED_SYSTEM_CHECKS = [] if SECURE_HSTS_PRELOAD else ["security.W005", "security.W021"]

INSTALLED_APPS = [
    # First, so that its commands take the place of Django's.
    "dashboard",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "collectors",
]
MIDDLEWARE = [
    "dashboard.probes.ProbeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "dashboard.access.middleware.SameSiteMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.access.identity.IdentityMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "dashboard.access.middleware.LoginMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "dashboard.urls"
WSGI_APPLICATION = "dashboard.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"proposals": "dashboard.gitops.tags"},
        },
    }
]
MACROS_DIR = _assets / "templates" / "macros"

DATABASES = {"default": storage.database(_choice)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

STATIC_URL = f"{SITE.base_path}static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# Behind a proxy everyone has one address, so the address alone would let one person lock out all.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_CALLABLE = "dashboard.access.login_views.locked_out"
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_ENABLE_ADMIN = AXES_VERBOSE = False
# Sessions are short, because a person's groups are refreshed only at login.
SESSION_COOKIE_AGE = 12 * 3600
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "overview"
LOGOUT_REDIRECT_URL = "login"
# Cookies are shared among all the ports of a host.
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "justright_session", "justright_csrf"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = SITE.base_path
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
DATA_UPLOAD_MAX_MEMORY_SIZE = 256 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2000

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "dashboard.access.api.Vouched",
        "dashboard.access.api.Password",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["dashboard.access.api.LoggedIn"],
    "DEFAULT_PARSER_CLASSES": ["dashboard.rest.inputs.JsonObjectParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "dashboard.rest.errors.as_json",
    "ALLOWED_VERSIONS": ["v1"],
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Justright",
    "DESCRIPTION": "What each Kubernetes container should request, why, and what that saves.",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None, "syntaxHighlight": False},
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATION_PARAMETERS": False,
    "SORT_OPERATIONS": False,
}

CELERY_BROKER_URL = _choice.redis_url
# Celery's own default for rediss:// verifies nothing. With options in the URL, redis-py's default verifies.
CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED} if str(_choice.redis_url).startswith("rediss:") else None
# A Redis may be shared, also with another Justright, in whose database a job's number means something else.
CELERY_TASK_DEFAULT_QUEUE = f"justright.{JUSTRIGHT.flags.instance}"
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "global_keyprefix": "justright:",
    "max_retries": 0,
    "socket_connect_timeout": 2,
    "socket_timeout": 5,
    "health_check_interval": 10,
}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CHANNEL_ERROR_RETRY = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False

_level = "ERROR" if SITE.verbosity == 0 else "DEBUG" if SITE.verbosity >= 4 else "INFO"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(message)s", "datefmt": "%Y-%m-%dT%H:%M:%SZ"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s %(message)s",
            "datefmt": "%Y-%m-%dT%H:%M:%SZ",
            "rename_fields": {"asctime": "time", "levelname": "level", "name": "logger"},
        },
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": SITE.log_format}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "collectors": {"level": _level},
        "dashboard": {"level": _level},
        "django": {"level": "ERROR", "handlers": []},
        "urllib3": {"level": "ERROR"},
        "celery.worker.consumer": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
