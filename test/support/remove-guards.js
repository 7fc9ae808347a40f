// Loaded into a real server with `node --import`. It takes out the guards named in REMOVE_GUARDS.
import 'reflect-metadata';
import pg from 'pg';
import { Gate } from '../../dist/src/gate/gate.js';
import { Till } from '../../dist/src/purchase/till.js';

const guards = process.env.REMOVE_GUARDS.split(',');

if (guards.includes('gate')) {
  Gate.prototype.claim = async (_batch, _snapshot, requests) => requests.map(() => 'granted');
  Till.prototype.soldOut = () => undefined;
}

if (guards.includes('postgres')) {
  const { query } = pg.Client.prototype;
  pg.Client.prototype.query = function (statement, ...rest) {
    if (statement.text)
      statement.text = statement.text.replace(/w\.running_total > coalesce\(t\.units, 0\)/, 'false');
    return query.call(this, statement, ...rest);
  };
}
