import type { Access, AccessState, Line } from './documents.js';

const WITH_A_PLACE: AccessState[] = ['WAITING_FOR_START', 'IN_LINE', 'SOLD_OUT', 'GRANTED'];
const WITHOUT_A_PLACE: AccessState[] = ['NOT_IN_LINE', 'TURN_USED', 'TURN_MISSED'];

/** Whether the buyer is in a fair line: waiting, or at their turn. */
export const holdsPlace = (access?: Access): boolean =>
  !!access?.lines && WITH_A_PLACE.includes(access.state);

/** Whether the sale has a fair line that the buyer would have to join. */
export const isOutOfLine = (access?: Access): boolean => !!access && WITHOUT_A_PLACE.includes(access.state);

export const areSameLines = (some: readonly Line[], others: readonly Line[]): boolean =>
  some.length === others.length &&
  some.every((line) =>
    others.some((other) => other.itemId === line.itemId && other.quantity === line.quantity),
  );
