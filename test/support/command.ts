import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { sampleWish } from '../../dist/src/cli/rehearsal/sample-sale.js';
import { Buyer } from '../../dist/src/client/buyer.js';
import { nodeApi } from './api.ts';

/** Runs a command with none of this process's settings, so that it embeds its own stores. */
export function launch([program, ...args], env, options) {
  const child = spawn(program, args, {
    env: { PATH: process.env.PATH, HOME: process.env.HOME, PORT: '0', ...env },
    ...options,
  });
  const command = { child, output: '', exited: once(child, 'close').then(([code]) => code) };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (command.output += text));
  command.stop = (signal) => child.kill(signal) && command.exited;
  onTestFinished(() => command.stop('SIGTERM'));
  return command;
}

/** Waits for a demo to come up, and reads what it printed. */
export async function demoOf(command) {
  await expect
    .poll(() => command.child.exitCode !== null || command.output.includes('Ctrl-C'), { timeout: 120_000 })
    .toBe(true);
  expect(command.output).toContain('Ctrl-C');
  const printed = (label) => new RegExp(`${label} +(\\S+)`).exec(command.output)[1];
  return {
    ...nodeApi(printed('GraphQL')),
    saleId: printed('Sale id'),
    signInUrl: printed('Sign-in'),
    adminToken: printed('Admin token'),
  };
}

export async function buyInDemo(demo) {
  const { jwt } = await (await fetch(demo.signInUrl)).json();
  const { sale } = await demo.ask(`{ sale(id: "${demo.saleId}") { items { id } } }`);
  const buyer = new Buyer({
    url: demo.url,
    saleId: demo.saleId,
    bearer: () => jwt,
    webSocketImpl: WebSocket,
  });
  const order = await buyer.buy(sampleWish(sale, 0)).finally(() => buyer.close());
  expect(order.status).toBe('HELD');
  return order;
}
