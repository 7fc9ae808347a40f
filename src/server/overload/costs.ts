/**
 * What each piece of work is charged, in milliseconds of the node's time. They are estimates, since a clock
 * would also charge an ordinary buyer for whatever else held the process up.
 */
export const COST_MS = {
  request: 0.1,
  /** On top of that, for a request that Apollo handles. */
  apollo: 0.4,
  /** A root field that is answered from memory, or nearly always in a large batch. */
  cheapField: 0.05,
  /** One that calls a store for this buyer. */
  buyerField: 0.5,
  /** A request's mutations run one after another, so those after the first share no batch. */
  furtherMutation: 2,
  /** For each unit of an operation's weight. This is set aside while it runs, and not charged. */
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

/** For work that no estimate fits. Gives what reads the time since, less any in which the process did not run. */
export function startStopwatch(): () => number {
  const [startMs, startUsage] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(startUsage);
    return Math.min(performance.now() - startMs, (user + system) / 1000);
  };
}
