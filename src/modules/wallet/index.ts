export { type Balance, lockWalletsOf, readBalances, type WalletId } from './balances.js';
export { WALLET_GATE_PREFIX, WalletGate, walletGateId } from './wallet-gate.js';
export { renameWallets } from './wallet-keys.js';
export { WalletResolver } from './wallet-resolver.js';
export { Wallets } from './wallets.js';
