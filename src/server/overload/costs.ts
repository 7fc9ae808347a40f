/**
 * What each piece of work is charged, in milliseconds of the node's time. These are fixed estimates, because a measured
 * time would also charge an ordinary buyer for anything else that delayed the process.
 */
export const COST_MS = {
  request: 0.1,
  /** Added to `request` if Apollo handles the request. */
  apollo: 0.4,
  /** A root field that is answered from memory, or nearly always in a large batch. */
  cheapField: 0.05,
  /** A root field that calls a store for this buyer. */
  buyerField: 0.5,
  /** A request's mutations run one after another, so those after the first share no batch. */
  furtherMutation: 2,
  /** For each unit of an operation's weight. It is reserved while the operation runs, and is not charged. */
  weight: 0.003,
  /** For each row that a page may hold. */
  row: 0.01,
  badJwt: 0.5,
  socket: 0.5,
  /** Received or sent on a socket. */
  message: 0.02,
};

export const COST_MS_PER_BYTE = {
  received: 0.05 / 1000,
  /** Of a document that runs without being compiled. */
  interpretedSource: 0.4 / 1000,
  /** Of a reply, by how it was made. */
  interpreted: 0.1 / 1000,
  compiled: 0.02 / 1000,
  ready: 0.003 / 1000,
};

/** For work that cannot be estimated. Returns a function that gives the elapsed time, capped at the CPU time used. */
export function startStopwatch(): () => number {
  const [startMs, startUsage] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(startUsage);
    return Math.min(performance.now() - startMs, (user + system) / 1000);
  };
}
