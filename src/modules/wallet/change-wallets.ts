import { groupBy } from '../../infra/groups.js';
import { NOW_MS } from '../../infra/postgres/clock.js';
import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import { BALANCE_COLUMNS, type Balance, LOCK_ORDER, type WalletId, walletKey } from './balances.js';
import { ERASED_AMOUNT, earlierAmount, keyRows } from './wallet-keys.js';

/** One of the shop's own credits and debits. */
export interface Change extends WalletId {
  /** Negative for a debit. */
  amount: number;
  idempotencyKey: string;
  /** By Postgres's clock. The change is never posted after this time. */
  deadlineMs: number;
}

export interface Changed {
  /** For each change, the balance after it, or undefined if it was not posted. */
  balancesAfter: (number | undefined)[];
  /** The balance of every existing wallet after the batch, by `walletKey`. */
  balances: Map<string, Balance>;
}

interface Reply {
  posted: [n: number, balanceAfter: number][];
  before: Balance[];
  after: Balance[];
}

const STATEMENT = Prisma.sql`${PREPARED}
  WITH locked AS MATERIALIZED (
    SELECT w.*, wanted.changes
    FROM (SELECT * FROM jsonb_to_recordset($1::jsonb) wanted(buyer_id text, currency text, changes jsonb) ORDER BY ${LOCK_ORDER} OFFSET 0) wanted,
      LATERAL (SELECT * FROM wallets WHERE buyer_id = wanted.buyer_id AND currency = wanted.currency FOR NO KEY UPDATE) w),
  clock AS MATERIALIZED (SELECT ${NOW_MS} AS now_ms FROM (SELECT count(*) FROM locked) all_locked),
  fresh AS (
    SELECT k.n, k.wallet_id, k.key, k.amount,
      k.last_seq + row_number() OVER in_order AS seq, k.balance + sum(k.amount) OVER in_order AS balance_after
    FROM (
      SELECT l.id AS wallet_id, l.buyer_id, l.currency, l.balance, l.last_seq, c.*
      FROM locked l, jsonb_to_recordset(l.changes) c(n int, key text, amount bigint, deadline_ms float8)) k
    WHERE (SELECT now_ms FROM clock) < k.deadline_ms AND ${earlierAmount(Prisma.sql`k.wallet_id`)} IS NULL
    WINDOW in_order AS (PARTITION BY k.wallet_id ORDER BY k.n ROWS UNBOUNDED PRECEDING)),
  postings AS MATERIALIZED (
    SELECT n, wallet_id, seq, CASE WHEN amount < 0 THEN 'DEBIT' ELSE 'CREDIT' END::ledger_kind AS kind, amount,
      balance_after::bigint, key AS idempotency_key
    FROM (
      SELECT *, bool_and(balance_after BETWEEN 0 AND ${Prisma.raw(String(Number.MAX_SAFE_INTEGER))})
        OVER (PARTITION BY wallet_id ORDER BY n ROWS UNBOUNDED PRECEDING) AS all_fit
      FROM fresh) checked
    WHERE all_fit),
  balances AS (
    SELECT ${BALANCE_COLUMNS} FROM ${sqlName('post_to_ledger')}(ARRAY(
      SELECT ROW(wallet_id, seq, kind, amount, balance_after, idempotency_key, NULL)::${sqlName('ledger_posting')} FROM postings)) w)
  SELECT json_build_object(
    'posted', ARRAY(SELECT ARRAY[n, balance_after] FROM postings),
    'before', ARRAY(SELECT b FROM (SELECT ${BALANCE_COLUMNS} FROM locked w) b),
    'after', ARRAY(SELECT balances FROM balances)) AS reply`.text;

/**
 * Posts each wallet's changes in order, up to the first that does not fit. Skips changes whose key is already used.
 * It is one statement, so no wallet stays locked during a round trip. If another transaction used a key after this
 * statement took its snapshot, the statement fails with a conflict.
 */
export async function changeWallets(tx: Tx, changes: Change[]): Promise<Changed> {
  const wallets = Array.from(
    groupBy([...changes.entries()], ([, change]) => walletKey(change)).values(),
    (ofWallet) => {
      const keys = new Set<string>();
      const [[, { buyerId, currency }]] = ofWallet as [[number, Change]];
      const firsts = ofWallet.filter(
        ([, { idempotencyKey }]) => !keys.has(idempotencyKey) && keys.add(idempotencyKey),
      );
      return {
        buyer_id: buyerId,
        currency,
        changes: firsts.map(([n, change]) => ({
          n,
          key: change.idempotencyKey,
          amount: change.amount,
          deadline_ms: change.deadlineMs,
        })),
      };
    },
  );
  const [{ reply }] = await tx.$queryRawUnsafe<[{ reply: Reply }]>(STATEMENT, JSON.stringify(wallets));
  const posted = new Map(reply.posted);
  return {
    balancesAfter: changes.map((_, n) => posted.get(n)),
    balances: new Map([...reply.before, ...reply.after].map((balance) => [walletKey(balance), balance])),
  };
}

/** Creates missing wallets, except for a retry from before an erasure, which must not store the buyer's id again. */
export async function openWallets(tx: Tx, credits: Change[]): Promise<void> {
  if (credits.length === 0) return;
  await tx.$executeRaw`${PREPARED}
    INSERT INTO wallets (buyer_id, currency)
    SELECT buyer_id, currency FROM ${keyRows(credits)} WHERE ${ERASED_AMOUNT} IS NULL ORDER BY ${LOCK_ORDER}
    ON CONFLICT DO NOTHING`;
}
