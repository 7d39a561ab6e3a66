export type Notice = {
    type: "add";
    lease: string;
    session: string;
} | {
    type: "remove";
    lease: string;
} | {
    type: "alive";
    token: string;
    heartbeatMs: number;
};
