export type Permission =
  "send" | "read" | "stop" | "answer" | "approve" | "inspect" | "deploy" | "metrics" | `work:${string}`;

export interface TokenRequest {
  /** The `sender` of the token's messages, and the `actor` of its controls. */
  identity: string;
  /** Patterns, in which `*` stands for any text. */
  sessions?: string[];
  can: Permission[];
  /** An age, such as `15m`, or `never`. The default is `1d`. */
  expires?: string;
}

export interface NewToken {
  id: string;
  /** The secret, which cannot be shown again. */
  token: string;
  expires_at: number | null;
}

export interface TokenInfo {
  id: string;
  identity: string;
  sessions: string[];
  can: Permission[];
  expires_at: number | null;
}
