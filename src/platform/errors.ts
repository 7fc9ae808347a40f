/** A store is unreachable or a queue is full. The work was not done, and may be tried again. */
export class Unavailable extends Error {}

/** Something that the operator must mend. The command prints the message alone and exits. */
export class SetupError extends Error {}
