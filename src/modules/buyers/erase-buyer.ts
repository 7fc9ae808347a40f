import { Field, ID, Int, ObjectType } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { ROW_LIMITS } from '../../infra/batcher.js';
import type { Db } from '../../infra/postgres/database.js';
import { Prisma, type Tx } from '../../infra/postgres/database.js';
import { transact } from '../../infra/postgres/transact.js';
import type { Stores } from '../../infra/stores.js';
import { forgetSignals } from '../abuse/index.js';
import { removeFromAllPresaleLists } from '../access/index.js';
import { takeSaleLock, withSaleLock } from '../catalog/index.js';
import { eraseAddress, type OrderCommandQueue } from '../orders/index.js';
import { lockWalletsOf, renameWallets } from '../wallet/index.js';
import { newAlias } from './alias.js';
import { renameOrders } from './rename-orders.js';

@ObjectType({ description: 'What eraseBuyer did.' })
export class Erasure {
  @Field(() => Int, { description: 'Orders whose address was removed by this call.' })
  addressesErased!: number;

  @Field(() => ID, {
    nullable: true,
    description: "The random id that has replaced the buyer's id, if this call replaced it.",
  })
  alias!: string | null;

  @Field(() => [String], {
    description:
      "Why the buyer's id is still stored; empty if it is gone. Call again when these no longer apply.",
  })
  idKeptBecause!: string[];
}

const reasonsThatApply = (reasons: Record<string, boolean | number>): string[] =>
  Object.entries(reasons).flatMap(([reason, applies]) => (applies ? reason : []));

/** Replaces the buyer's id with an alias, unless a sale, wallet, order or payment still needs the id. */
async function replaceId(tx: Tx, buyerId: string, nowMs: number): Promise<Omit<Erasure, 'addressesErased'>> {
  // One erasure per buyer at a time. Otherwise both would report an alias.
  await tx.$executeRaw`SELECT pg_advisory_xact_lock(hashtext('erasure'), hashtext(${buyerId}))`;
  const sales = await tx.order.groupBy({ by: ['saleId'], where: { buyerId }, orderBy: { saleId: 'asc' } });
  const saleIds = sales.map(({ saleId }) => saleId);
  const liveSales = await tx.sale.count({ where: { id: { in: saleIds }, endsAt: { gt: new Date(nowMs) } } });
  // Returning here also avoids taking the lock of a sale that is still selling.
  if (liveSales > 0) return { alias: null, idKeptBecause: ['A sale that they ordered in has not ended.'] };
  for (const saleId of saleIds) await takeSaleLock(tx, saleId);
  const wallets = await lockWalletsOf(tx, buyerId);

  const theirs = { buyerId, saleId: { in: saleIds } };
  const idKeptBecause = reasonsThatApply({
    'A wallet still holds money.': wallets.some(({ balance }) => balance > 0),
    'An order was given an address meanwhile.': await tx.order.count({
      where: { ...theirs, address: { not: Prisma.DbNull } },
    }),
    'An order is still held.': await tx.order.count({ where: { ...theirs, status: 'HELD' } }),
    'A payment is still owed back.': await tx.payment.count({
      where: { order: theirs, outcome: 'OWED_BACK', settledAt: null },
    }),
  });
  if (idKeptBecause.length > 0 || saleIds.length + wallets.length === 0)
    return { alias: null, idKeptBecause };

  const alias = newAlias();
  await renameOrders(tx, buyerId, saleIds, alias);
  const walletIds = wallets.map(({ id }) => id);
  await renameWallets(tx, walletIds, alias);
  return { alias, idKeptBecause };
}

/** Keeps the tickets, because the draw is public. Returns whether an open fair line still needs the buyer's id. */
async function anonymiseFairLineEntries(db: Db, buyerId: string): Promise<boolean> {
  const ended = await db.$queryRaw<{ ticket: string; saleId: string }[]>`
    SELECT ticket, sale_id AS "saleId" FROM line_entries
    WHERE buyer_id = ${buyerId} AND (SELECT ends_at <= now() FROM sales WHERE id = sale_id)`;
  // Without the sale's lock, a join that is still committing could write the person's digest back.
  for (const { ticket, saleId } of ended) {
    await withSaleLock(db, saleId, (tx) =>
      tx.fairLineEntry.updateMany({ where: { ticket }, data: { buyerId: newAlias(), personId: null } }),
    );
  }
  return (await db.fairLineEntry.count({ where: { buyerId } })) > 0;
}

/** The shop's own rules that name the buyer. An erasure keeps them; otherwise a buyer could use it to lift a block. */
async function readRulesNaming(db: Db, buyerId: string): Promise<string[]> {
  const presales = await db.sale.findMany({
    where: { presale: { path: ['values'], array_contains: [buyerId] } },
    select: { id: true },
  });
  return [
    ...reasonsThatApply({
      'They are blocked.': await db.block.count({ where: { kind: 'BUYER', value: buyerId } }),
    }),
    ...presales.map(({ id }) => `It is among the presale values of sale ${id}.`),
  ];
}

/** Keeps all amounts and units, so the audit still passes. */
export async function eraseBuyer(
  { backOfficeDb: db, clock }: Stores,
  orderCommands: OrderCommandQueue,
  context: Context,
  buyerId: string,
): Promise<Erasure> {
  await db.defaultAddress.deleteMany({ where: { buyerId } });
  await forgetSignals(db, buyerId);
  await removeFromAllPresaleLists(db, buyerId);
  const addressed = await db.order.findMany({
    where: { buyerId, address: { not: Prisma.DbNull } },
    select: { id: true },
  });
  // One batch at a time, so that a buyer with many orders cannot fill the queue, which payments also use.
  for (let start = 0; start < addressed.length; start += ROW_LIMITS.maxBatch) {
    const batch = addressed.slice(start, start + ROW_LIMITS.maxBatch);
    await Promise.all(batch.map(({ id }) => orderCommands.run(context, id, eraseAddress)));
  }
  const { alias, idKeptBecause } = (await anonymiseFairLineEntries(db, buyerId))
    ? { alias: null, idKeptBecause: ['A sale whose fair line they joined has not ended.'] }
    : await transact(db, (tx) => replaceId(tx, buyerId, clock.nowMs()));
  return {
    addressesErased: addressed.length,
    alias,
    idKeptBecause: [...idKeptBecause, ...(await readRulesNaming(db, buyerId))],
  };
}
