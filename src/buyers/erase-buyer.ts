import { randomUUID } from 'node:crypto';
import { Field, ID, Int, ObjectType } from 'type-graphql';
import { forgetSightings } from '../abuse/sightings.js';
import type { Context } from '../api/context.js';
import { isId } from '../api/input.js';
import { takeSaleLock } from '../catalog/sale-lock.js';
import { eraseAddress } from '../orders/order-commands.js';
import type { OrderDesk } from '../orders/order-desk.js';
import type { Db } from '../platform/database.js';
import { Prisma, type Tx } from '../platform/database.js';
import type { Stores } from '../platform/stores.js';
import { transact } from '../platform/transact.js';
import { WalletBook } from '../wallet/wallet-book.js';
import { renameWallets } from '../wallet/wallet-keys.js';

const ALIAS_PREFIX = 'erased-';

export const isErased = (buyerId: string): boolean =>
  buyerId.startsWith(ALIAS_PREFIX) && isId(buyerId.slice(ALIAS_PREFIX.length));

@ObjectType({ description: 'What eraseBuyer did.' })
export class Erasure {
  @Field(() => Int, { description: 'Orders whose address was removed by this call.' })
  addressesErased!: number;

  @Field(() => ID, {
    nullable: true,
    description: "The random id that now stands for the buyer's own, if this call replaced it.",
  })
  alias!: string | null;

  @Field(() => [String], {
    description: "Why the buyer's id had to stay. Call again once these no longer hold.",
  })
  idKeptBecause!: string[];
}

/** Replaces the buyer's id, unless a promise to them or about them still rests on it. */
async function replaceId(tx: Tx, buyerId: string, nowMs: number): Promise<Omit<Erasure, 'addressesErased'>> {
  const sales = await tx.order.groupBy({ by: ['saleId'], where: { buyerId }, orderBy: { saleId: 'asc' } });
  const saleIds = sales.map(({ saleId }) => saleId);
  const liveSales = await tx.sale.count({ where: { id: { in: saleIds }, endsAt: { gt: new Date(nowMs) } } });
  // Also keeps this off the lock of any sale that is selling.
  if (liveSales > 0) return { alias: null, idKeptBecause: ['A sale that they ordered in has not ended.'] };
  for (const saleId of saleIds) await takeSaleLock(tx, saleId);
  const wallets = await tx.wallet.findMany({ where: { buyerId } });
  const book = await WalletBook.lock(tx, wallets);

  const theirs = { buyerId, saleId: { in: saleIds } };
  const obstacles = {
    'A wallet still holds money.': wallets.some((wallet) => book.balanceOf(wallet) > 0),
    'An order was given an address meanwhile.': await tx.order.count({
      where: { ...theirs, address: { not: Prisma.DbNull } },
    }),
    'An order is still held.': await tx.order.count({ where: { ...theirs, status: 'HELD' } }),
    'A payment is still owed back.': await tx.payment.count({
      where: { order: theirs, outcome: 'OWED_BACK', settledAt: null },
    }),
  };
  const idKeptBecause = Object.entries(obstacles).flatMap(([reason, applies]) => (applies ? reason : []));
  if (idKeptBecause.length > 0 || saleIds.length + wallets.length === 0)
    return { alias: null, idKeptBecause };

  const alias = ALIAS_PREFIX + randomUUID();
  // The key goes too: the buyer's browser chose it, and it could be anything.
  await tx.$executeRaw`
    UPDATE orders SET buyer_id = ${alias}, idempotency_key = id
    WHERE buyer_id = ${buyerId} AND sale_id = ANY (${saleIds}::uuid[])`;
  await tx.holding.updateMany({ where: theirs, data: { buyerId: alias } });
  // The person's digest could be matched against guesses. Their other accounts move with it, so the counts stay whole.
  await tx.$executeRaw`
    WITH persons AS MATERIALIZED (
      SELECT sale_id, person_id, ${ALIAS_PREFIX} || gen_random_uuid() AS alias FROM orders
      WHERE buyer_id = ${alias} AND person_id IS NOT NULL GROUP BY sale_id, person_id),
    renamed AS (UPDATE holdings h SET buyer_id = p.alias FROM persons p WHERE h.sale_id = p.sale_id AND h.buyer_id = p.person_id)
    UPDATE orders o SET person_id = p.alias FROM persons p WHERE o.sale_id = p.sale_id AND o.person_id = p.person_id`;
  await renameWallets(
    tx,
    wallets.map(({ id }) => id),
    alias,
  );
  return { alias, idKeptBecause };
}

/** Tickets stay, since the draw is public. Says whether a line that is still open needs the buyer's id. */
async function unnameLineEntries(db: Db, buyerId: string): Promise<boolean> {
  await db.$executeRaw`
    UPDATE line_entries SET buyer_id = ${ALIAS_PREFIX} || gen_random_uuid(), person_id = NULL
    WHERE buyer_id = ${buyerId} AND (SELECT ends_at <= now() FROM sales WHERE id = sale_id)`;
  return (await db.lineEntry.count({ where: { buyerId } })) > 0;
}

/** Amounts, units and the ledger stay as they are, so the books still add up. */
export async function eraseBuyer(
  { backOfficeDb: db, clock }: Stores,
  desk: OrderDesk,
  context: Context,
  buyerId: string,
): Promise<Erasure> {
  await db.defaultAddress.deleteMany({ where: { buyerId } });
  await forgetSightings(db, buyerId);
  await db.$executeRaw`
      WITH removed AS (
        DELETE FROM presale_buyers WHERE buyer_id = ${buyerId} AND sale_id IN (SELECT id FROM sales WHERE presale_version > 1) RETURNING sale_id)
      UPDATE sales SET presale_version = presale_version + 1 WHERE id IN (SELECT sale_id FROM removed)`;
  const addressed = await db.order.findMany({
    where: { buyerId, address: { not: Prisma.DbNull } },
    select: { id: true },
  });
  await Promise.all(addressed.map(({ id }) => desk.run(context, id, eraseAddress)));
  const outcome = (await unnameLineEntries(db, buyerId))
    ? { alias: null, idKeptBecause: ['A sale whose line they joined has not ended.'] }
    : await transact(db, (tx) => replaceId(tx, buyerId, clock.nowMs()));
  return { addressesErased: addressed.length, ...outcome };
}
