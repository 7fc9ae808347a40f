export interface Access {
  state: 'WAITING_FOR_START' | 'GRANTED' | 'NOT_ELIGIBLE' | 'ENDED';
  token: string | null;
}

export interface Refusal {
  __typename: 'Refusal';
  code: string;
  message: string;
  retryAfterMs: number | null;
}

export interface Challenge {
  __typename: 'Challenge';
  id: string;
  prompt: string;
  choices: string[] | null;
  image: string | null;
  proofOfWork: string | null;
  siteKey: string | null;
  waitMs: number;
}

export interface Order {
  __typename: 'Order';
  id: string;
  status: string;
  total: number;
  currency: string;
  payBy: string | null;
}

export interface Line {
  itemId: string;
  quantity: number;
}

const ACCESS = 'Access($saleId: ID!) { purchaseAccess(saleId: $saleId) { state token } }';
const REFUSAL = '... on Refusal { code message retryAfterMs }';

export const WATCH_ACCESS = `subscription ${ACCESS}`;
export const POLL_ACCESS = `query ${ACCESS}`;
export const REQUEST_CHALLENGE = `mutation Challenge($saleId: ID!) { result: requestChallenge(saleId: $saleId) { __typename ... on Challenge { id prompt choices image proofOfWork siteKey waitMs } ${REFUSAL} } }`;
export const PURCHASE = `mutation Purchase($input: PurchaseInput!) { result: purchase(input: $input) { __typename ... on Order { id status total currency payBy } ${REFUSAL} } }`;
