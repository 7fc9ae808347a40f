import { type RequestError, request } from '../../src/client/api.js';

const REFUSAL = '... on Refusal { code retryAfterMs }';
const ORDER = `{ ... on Order { id status version } ${REFUSAL} }`;
const ACCESS = 'state token';

const DOCUMENTS = {
  access: `query ($saleId: ID!) { result: purchaseAccess(saleId: $saleId) { ${ACCESS} } }`,
  purchase: `mutation ($input: PurchaseInput!) { result: purchase(input: $input) ${ORDER} }`,
  pay: `mutation ($orderId: ID!) { result: payOrder(orderId: $orderId) ${ORDER} }`,
  cancel: `mutation ($orderId: ID!) { result: cancelOrder(orderId: $orderId) ${ORDER} }`,
  debit: `mutation ($input: WalletChangeInput!) { result: debitWallet(input: $input) { ... on Wallet { balance } ${REFUSAL} } }`,
  join: `mutation ($input: JoinLineInput!) { result: joinLine(input: $input) { ... on PurchaseAccess { ${ACCESS} } ${REFUSAL} } }`,
  leave: `mutation ($saleId: ID!) { result: leaveLine(saleId: $saleId) { ... on PurchaseAccess { ${ACCESS} } ${REFUSAL} } }`,
};

/** Those of which a repeat must change nothing. */
export const KEYED_OPS: Ask['op'][] = ['purchase', 'pay', 'cancel', 'debit'];

export interface Ask {
  op: keyof typeof DOCUMENTS;
  /** Calls with the same `op` and subject are repeats of one another. */
  subject: string;
  variables: object;
  bearer: string;
}

export interface Told {
  /** A refusal's or an error's. NETWORK is no reply at all. */
  code?: string;
  retryAfterMs?: number;
  id?: string;
  status?: string;
  version?: number;
  state?: string;
  token?: string | null;
}

export interface Call extends Ask {
  sentAtMs: number;
  doneAtMs: number;
  told: Told;
}

/** Everything that clients asked, and were told. */
export class History {
  readonly calls: Call[] = [];
  /** The last version of each order that its buyer's subscription showed. */
  readonly pushedVersions = new Map<string, number>();

  async ask(url: string, ask: Ask): Promise<Told> {
    const sentAtMs = Date.now();
    const told = await request<{ result: Told }>(
      { url, bearer: () => ask.bearer },
      DOCUMENTS[ask.op],
      ask.variables,
    ).then(
      ({ result }) => result,
      ({ code, retryAfterMs }: RequestError): Told => ({ code, retryAfterMs }),
    );
    this.calls.push({ ...ask, sentAtMs, doneAtMs: Date.now(), told });
    return told;
  }
}
