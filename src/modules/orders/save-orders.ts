import { firstOfEach } from '../../infra/groups.js';
import { type Db, PREPARED } from '../../infra/postgres/database.js';
import { sqlArray, sqlName } from '../../infra/postgres/sql-functions.js';
import { autoCommit } from '../../infra/postgres/transact.js';
import { asLockWaiter } from '../catalog/index.js';
import { toHoldingRow, toItemRow } from '../inventory/index.js';
import type { Balance } from '../wallet/index.js';
import { storedFormsOf } from './masked-keys.js';
import type { OrderUnitOfWork } from './order-unit-of-work.js';

export interface OrderWrite {
  unitOfWork: OrderUnitOfWork;
  /** By Postgres's clock. The write is never saved after this time. */
  deadlineMs: number;
}

/** `rejected`: its payment reference is in use, or its wallet cannot take the amount. `stale`: decide it again. */
export type Verdict = 'saved' | 'rejected' | 'stale';

interface Reply {
  saved: number[];
  rejected: number[];
  balances: Balance[];
}

/** An `order_write` of save-orders.sql. */
function toRow({ unitOfWork, deadlineMs }: OrderWrite, n: number): object {
  const { snapshot, before, after } = unitOfWork;
  const row = {
    n,
    id: before.id,
    buyer_id: before.buyerId,
    deadline_ms: deadlineMs,
    row_version: snapshot.rowVersion,
    paused_at_ms: snapshot.pausedAtMs,
  };
  if (after === before) return row;
  return {
    ...row,
    version: after.version,
    status: after.status,
    updated_ms: after.updatedAt,
    pay_by_ms: after.payBy,
    fulfilled_ms: after.fulfilledAt,
    extended_ms: after.extendedMs,
    extensions: after.extensions,
    paid_from_wallet: after.paidFromWallet,
    address: after.address,
    refunds: after.refunds,
    new_history: after.history.slice(before.history.length),
    payments: after.payments.filter((payment) => !before.payments.includes(payment)),
    new_references: unitOfWork.newReferences.flatMap(storedFormsOf),
    wallet_amount: unitOfWork.walletAmount,
    is_late_payment: before.status === 'EXPIRED' && after.status === 'PAID',
    item_moves: unitOfWork.itemMoves.map(toItemRow),
    holding_moves: unitOfWork.holdingMoves.map(toHoldingRow),
  };
}

/** What only one write of a batch may have. Any later one is stale. */
const exclusiveKeysOf = ({ before, after, newReferences }: OrderUnitOfWork): string[] =>
  after === before ? [] : [before.id, ...newReferences.map((reference) => `reference ${reference}`)];

/** Commits a batch of one sale's writes, which all agree in `needsSaleLock`. `balances` are of the wallets that it locked. */
export async function saveOrders(
  db: Db,
  writes: OrderWrite[],
): Promise<{ verdicts: Verdict[]; balances: Balance[] }> {
  const { before, needsSaleLock } = (writes[0] as OrderWrite).unitOfWork;
  const firsts = firstOfEach([...writes.entries()], ([, write]) => exclusiveKeysOf(write.unitOfWork));
  const batch = sqlArray(
    'order_write',
    firsts.map(([n, write]) => toRow(write, n)),
  );
  const send = (): Promise<[{ reply: Reply }]> =>
    autoCommit(
      () => db.$queryRaw<[{ reply: Reply }]>`${PREPARED}
      SELECT ${sqlName('save_orders')}(${before.saleId}::uuid, ${batch}, ${needsSaleLock}::boolean) AS reply`,
    );
  const [{ reply }] = await (needsSaleLock ? asLockWaiter(db, before.saleId, send) : send());
  const verdicts = writes.map((): Verdict => 'stale');
  for (const n of reply.saved) verdicts[n] = 'saved';
  for (const n of reply.rejected) verdicts[n] = 'rejected';
  return { verdicts, balances: reply.balances };
}
