// Prints the headers with which a vendor's own library signs the body on stdin.
// Arguments: the vendor, the delivery's id, a time in Unix seconds, and one or more secrets.

import { readFileSync } from "node:fs";

const [vendor, id, time, ...secrets] = process.argv.slice(2);
const body = readFileSync(0, "utf8");

if (vendor === "github") {
  const { sign } = await import("@octokit/webhooks-methods");
  console.log(`X-Hub-Signature-256: ${await sign(secrets[0], body)}\nX-GitHub-Delivery: ${id}`);
} else if (vendor === "stripe") {
  const { default: Stripe } = await import("stripe");
  const [first, ...more] = secrets.map((secret) =>
    Stripe.webhooks.generateTestHeaderString({ payload: body, secret, timestamp: Number(time) }),
  );
  console.log(`Stripe-Signature: ${[first, ...more.map((header) => header.split(",")[1])].join(",")}`);
} else {
  const { Webhook } = await import("standardwebhooks");
  const signatures = secrets.map((secret) => new Webhook(secret).sign(id, new Date(Number(time) * 1000), body));
  console.log(`webhook-id: ${id}\nwebhook-timestamp: ${time}\nwebhook-signature: ${signatures.join(" ")}`);
}
