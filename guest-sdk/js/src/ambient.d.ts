// The globals that a run has beyond the language's own.

declare const console: Record<"debug" | "error" | "info" | "log" | "warn", (...values: unknown[]) => void>;
declare const crypto: {
  getRandomValues<T extends ArrayBufferView>(array: T): T;
  randomUUID(): string;
};
declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
