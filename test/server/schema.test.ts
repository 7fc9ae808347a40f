import { readFileSync } from 'node:fs';
import { buildSchema, isIntrospectionType } from 'graphql';
import { describe, expect, it, onTestFinished } from 'vitest';
import { throwawayDatabase } from '../../dist/load/support/nodes.js';
import { migrate } from '../../dist/src/infra/postgres/migrate.js';
import { schemaText } from '../../dist/src/resolvers.js';
import { times } from '../support/api.ts';
import { drift } from '../support/drift.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();

describe('schema.graphql', () => {
  const committed = readFileSync('schema.graphql', 'utf8');

  it('is what the classes generate (if not: npm run schema)', () => {
    expect(committed).toBe(schemaText());
  });

  it('describes every type, field, argument and enum value', () => {
    const types = Object.values(buildSchema(committed).getTypeMap()).filter(
      (type) => !isIntrospectionType(type),
    );
    const parts = types.flatMap((type) => [
      type,
      ...(type.getValues?.() ?? []),
      ...Object.values(type.getFields?.() ?? {}),
    ]);
    const undescribed = parts
      .flatMap((part) => [part, ...(part.args ?? [])])
      .filter((part) => !part.description);
    expect(undescribed.map((part) => part.name).sort()).toEqual(['Mutation', 'Query', 'Subscription']);
  });
});

describe('the migrations', () => {
  it('build the database that schema.prisma describes', async () => {
    const datamodel = readFileSync('prisma/schema.prisma', 'utf8');
    expect(await drift(shop.databaseUrl, datamodel)).toMatch(/^-- This is an empty migration/);
    expect(await drift(shop.databaseUrl, `${datamodel}\nmodel Planted {\n id Int @id\n}`)).toContain(
      'CREATE TABLE "Planted"',
    );
  });

  it('apply once when several processes start together', async () => {
    const url = await throwawayDatabase(shop.databaseUrl, onTestFinished);
    await expect(times(4, () => migrate(url))).resolves.toHaveLength(4);
  });

  it('refuse a database whose history differs', async () => {
    await shop.sql('UPDATE _prisma_migrations SET checksum = reverse(checksum)');
    await expect(migrate(shop.databaseUrl)).rejects.toThrow(/0001_initial differs/);
    await shop.sql('UPDATE _prisma_migrations SET checksum = reverse(checksum)');
  });

  it('keep times right on a database that is not in UTC', async () => {
    await shop.sql(
      `ALTER DATABASE ${new URL(shop.databaseUrl).pathname.slice(1)} SET timezone = 'Asia/Shanghai'`,
    );
    const node = await shop.addNode();
    const sale = await shop.createSale();
    const endsAt = inMs(60_000);
    await shop.updateSale(sale, { endsAt }, node);
    expect(await shop.sql('SELECT ends_at FROM sales WHERE id = $1', [sale.id])).toEqual([
      { ends_at: new Date(endsAt) },
    ]);
    const buyer = await node.enter(sale);
    expect(await node.purchase(buyer)).toEqual(await node.purchase(buyer));
  });
});
