"""How the ways to log in appear in the OpenAPI schema. Defining an extension registers it."""

from drf_spectacular.authentication import BasicScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension


class Bearer(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "dashboard.access.api.Vouched"
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class PasswordScheme(BasicScheme):  # type: ignore[no-untyped-call]
    target_class = "dashboard.access.api.Password"
