import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { PrismaPg } from '@prisma/adapter-pg';
import { bindMigrationAwareSqlAdapterFactory } from '@prisma/driver-adapter-utils';
import * as engine from '@prisma/schema-engine-wasm/schema_engine_bg';
import pg from 'pg';

const wasm = createRequire(import.meta.url)
  .resolve('@prisma/schema-engine-wasm')
  .replace(/\.js$/, '_bg.wasm');
const { instance } = await WebAssembly.instantiate(readFileSync(wasm), { './schema_engine_bg.js': engine });
engine.__wbg_set_wasm(instance.exports);
instance.exports.__wbindgen_start();

/** The SQL that Prisma would need to turn the database into `datamodel`. */
export async function drift(databaseUrl, datamodel) {
  // The adapter does not know the catalog's `char` and `name` types, so they are shown to it as text.
  const pool = new pg.Pool({ connectionString: databaseUrl });
  const query = pool.query.bind(pool);
  pool.query = async (statement) => {
    const result = await query(statement);
    for (const field of result.fields)
      field.dataTypeID = { 18: 25, 19: 25, 1002: 1009, 1003: 1009 }[field.dataTypeID] ?? field.dataTypeID;
    // It cannot read CHECKs and their like through this adapter, and schema.prisma cannot state them.
    if (result.fields.some(({ name }) => name === 'constraint_type')) result.rows = [];
    return result;
  };
  pg.types.setTypeParser(1003, pg.types.getTypeParser(1009));
  const adapter = bindMigrationAwareSqlAdapterFactory(new PrismaPg(pool));
  const files = [{ path: 'schema.prisma', content: datamodel }];
  const schemaEngine = await engine.SchemaEngine.new(
    { datamodels: [['schema.prisma', datamodel]] },
    () => {},
    adapter,
  );
  const { stdout } = await schemaEngine.diff({
    from: { tag: 'schemaDatasource', files, configDir: '.' },
    to: { tag: 'schemaDatamodel', files },
    script: true,
    exitCode: null,
    filters: { externalTables: [], externalEnums: [] },
  });
  await pool.end();
  return stdout;
}
