/** A store is unreachable or a queue is full. The work was not done, and may be tried again. */
export class Unavailable extends Error {}

/** The reply to a commit was lost, so the work may or may not have been done. */
export class OutcomeUnknown extends Error {}

/** A problem that the operator must fix. The command prints only the message, and exits. */
export class SetupError extends Error {}
