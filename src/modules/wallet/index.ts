export { WALLET_GATE_PREFIX, WalletGate, walletGateId } from './wallet-gate.js';
export { renameWallets } from './wallet-keys.js';
export { WalletResolver } from './wallet-resolver.js';
export { type Balance, readBalances, type WalletId, WalletUnitOfWork } from './wallet-unit-of-work.js';
export { Wallets } from './wallets.js';
