/** `fail` puts a promise or the sale at risk; `warn` is for the operator to weigh. */
export type Finding = [verdict: 'ok' | 'warn' | 'fail', text: string];

/** `fact` alone if it is good, or else with what to do about it. */
export const finding = (fact: string, isGood: boolean, verdict: 'warn' | 'fail', advice: string): Finding =>
  isGood ? ['ok', `${fact}.`] : [verdict, `${fact}. ${advice}`];
