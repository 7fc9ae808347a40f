import { getNamedType } from 'graphql';
import { Refusal } from '../../api/refusal.js';
import { OutcomeUnknown, Unavailable } from '../../infra/errors.js';
import type { Durability } from '../../infra/postgres/durability.js';
import type { RootField } from './guard.js';

type Resolve = NonNullable<RootField['resolve']>;

/** A query for these is how a caller settles an unknown outcome, so its answer counts as a yes. */
const RECEIPTS = new Set(['Order', 'OrderPage', 'PaymentPage', 'Wallet', 'LedgerPage']);

/** Holds a root field's yes back until it would survive a failover. It may rest on a read alone, as a repeat's does. */
export function durable(field: RootField, kind: string, resolve: Resolve, durability: Durability): Resolve {
  if (kind === 'Query' && RECEIPTS.has(getNamedType(field.type).name))
    return (...args) => durability.replicated(() => resolve(...args), Boolean);
  if (kind !== 'Mutation') return resolve;

  const checked: Resolve = async (...args) => {
    let hasSucceeded = false;
    const isYes = (result: unknown): boolean => (hasSucceeded = !(result instanceof Refusal));
    try {
      return await durability.replicated(() => resolve(...args), isYes);
    } catch (cause) {
      throw hasSucceeded ? new OutcomeUnknown('The change is not known to be replicated.', { cause }) : cause;
    }
  };
  const run = field.extensions.awaitsReplication ? resolve : checked;
  return (root, args, context, info) => {
    // A commit that was sent now would hang, and leave its caller in doubt.
    if (!durability.canCommit) throw new Unavailable('Postgres cannot commit.');
    return run(root, args, context, info);
  };
}
