// Usage: node server.js PORT ISSUER REDIRECT_URI. Its development login takes any name and password.
// To renew the lock file: npm update --package-lock-only --omit-lockfile-registry-resolved
import Provider from "oidc-provider";

const [port, issuer, redirectUri] = process.argv.slice(2);
const provider = new Provider(issuer, {
  clients: [{ client_id: "justright", client_secret: "s3cret", redirect_uris: [redirectUri] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: ["shop-team"] }),
  }),
});
provider.proxy = true;
provider.listen(Number(port), "127.0.0.1");
