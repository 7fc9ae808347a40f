/** `fail` means that orders or the sale are at risk. `warn` leaves the decision to the operator. */
export type Finding = [verdict: 'ok' | 'warn' | 'fail', text: string];

/** Reports `fact`, and adds `advice` if the check failed. */
export const finding = (fact: string, isGood: boolean, verdict: 'warn' | 'fail', advice: string): Finding =>
  isGood ? ['ok', `${fact}.`] : [verdict, `${fact}. ${advice}`];
