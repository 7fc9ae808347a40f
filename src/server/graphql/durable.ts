import { getNamedType } from 'graphql';
import { Refusal } from '../../api/refusal.js';
import { OutcomeUnknown, Unavailable } from '../../infra/errors.js';
import type { Durability } from '../../infra/postgres/durability.js';
import type { RootField } from './guard.js';

type Resolve = NonNullable<RootField['resolve']>;

/** Callers query these types to resolve an unknown outcome, so the answer must be as durable as a mutation's. */
const DURABLE_READ_TYPES = new Set(['Order', 'OrderPage', 'PaymentPage', 'Wallet', 'LedgerPage']);

/** Delays a successful result until it would survive a failover. That includes a repeated call, which only reads. */
export function durable(field: RootField, kind: string, resolve: Resolve, durability: Durability): Resolve {
  if (kind === 'Query' && DURABLE_READ_TYPES.has(getNamedType(field.type).name))
    return (...args) => durability.replicated(() => resolve(...args), Boolean);
  if (kind !== 'Mutation') return resolve;

  const checked: Resolve = async (...args) => {
    let hasSucceeded = false;
    const isSuccess = (result: unknown): boolean => (hasSucceeded = !(result instanceof Refusal));
    try {
      return await durability.replicated(() => resolve(...args), isSuccess);
    } catch (cause) {
      throw hasSucceeded ? new OutcomeUnknown('The change is not known to be replicated.', { cause }) : cause;
    }
  };
  const run = field.extensions.awaitsReplication ? resolve : checked;
  return (root, args, context, info) => {
    // A commit would hang now, and the caller would not know its outcome.
    if (!durability.canCommit) throw new Unavailable('Postgres cannot commit.');
    return run(root, args, context, info);
  };
}
